#include "client/cli/follower.h"

#include "client/cli/interrupt.h"
#include "client/cli/output.h"

namespace holler::cli {

void Follower::declare(Arguments& arguments) {
  arguments.count("-n,--count", count_, "End after this many");
  format_.declare(arguments);
}

void Follower::follow(Client& client, const std::string& pattern, Output& output,
                      const std::function<bool(const Message&)>& accept) const {
  Inbox inbox = client.subscribe(pattern);
  catch_interrupts();
  note("subscribed to " + pattern);
  std::uint64_t printed = 0;
  while (!interrupted() && (count_ == 0 || printed < count_)) {
    auto message = inbox.next(Duration::zero());
    if (!message) {
      output.flush();
      message = inbox.next(kTick);
    }
    if (!message || !accept(*message)) continue;
    format_.print(*message, output);
    ++printed;
  }
  output.flush();
  if (printed < count_) die_if_interrupted();
}

}  // namespace holler::cli
