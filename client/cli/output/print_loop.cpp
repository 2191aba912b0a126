#include "client/cli/output/print_loop.h"

#include "client/cli/output/output.h"
#include "client/cli/process/interrupt.h"

namespace holler::cli {

void PrintLoop::declare(Arguments& arguments) {
  arguments.count("-n,--count", count_, "End after this many");
  format_.declare(arguments);
}

void PrintLoop::run(const std::string& banner, Output& output, const Source& next) const {
  catch_interrupts();
  note(banner);
  std::uint64_t printed = 0;
  while (!interrupted() && (count_ == 0 || printed < count_)) {
    auto message = next(Duration::zero());
    if (!message) {
      output.flush();
      message = next(kPollInterval);
    }
    if (!message) continue;
    format_.print(*message, output);
    ++printed;
  }
  output.flush();
  if (printed < count_) throw Interrupted();
}

}  // namespace holler::cli
