#pragma once

#include "client/cli/command.h"

namespace holler::cli {

void add_pub(Arguments& holler);
void add_sub(Arguments& holler);
void add_request(Arguments& holler);
void add_reply(Arguments& holler);
void add_queue(Arguments& holler);
void add_job(Arguments& holler);
void add_work(Arguments& holler);
void add_keep(Arguments& holler);
void add_backup(Arguments& holler);
void add_chat(Arguments& holler);
void add_listings(Arguments& holler);
void add_bench(Arguments& holler);

// In the order of the help.
inline void add_commands(Arguments& holler) {
  for (const auto add : {add_pub, add_sub, add_request, add_reply, add_chat, add_queue, add_job,
                         add_work, add_keep, add_backup, add_listings, add_bench}) {
    add(holler);
  }
}

}  // namespace holler::cli
