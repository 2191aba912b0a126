#include "client/cli/follower.h"

#include "client/cli/interrupt.h"
#include "client/cli/output.h"

namespace holler::cli {

void Follower::declare(Arguments& arguments) {
  arguments.count("-n,--count", count_, "End after this many");
  format_.declare(arguments);
}

void Follower::follow(const std::string& greeting, Output& output, const Source& next) const {
  catch_interrupts();
  note(greeting);
  std::uint64_t printed = 0;
  while (!interrupted() && (count_ == 0 || printed < count_)) {
    auto message = next(Duration::zero());
    if (!message) {
      output.flush();
      message = next(kTick);
    }
    if (!message) continue;
    format_.print(*message, output);
    ++printed;
  }
  output.flush();
  if (printed < count_) throw Unfinished();
}

}  // namespace holler::cli
