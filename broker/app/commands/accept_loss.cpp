#include "broker/app/commands/accept_loss.h"

#include <fmt/format.h>

#include <cstdio>

#include "broker/core/text/text.h"
#include "broker/store/sqlite/open.h"

namespace holler::app {

void accept_loss(const Options& options) {
  const auto warn = [](std::string_view text) {
    fmt::print(stderr, "hollerd: warning: {}\n", text);
  };
  const std::string fault =
      sqlite::accept_loss({.directory = options.data, .max_disk = options.max_disk, .warn = warn});
  const std::string place = core::quote(options.data.string());
  if (fault.empty()) {
    fmt::print("The store in {} has lost nothing.\n", place);
    return;
  }
  fmt::print(
      "The store in {} {}.\n"
      "The broker will start with what is left. Jobs that were finished in the lost commits are\n"
      "delivered again, and readers of history get a gap.\n",
      place, fault);
}

}  // namespace holler::app
