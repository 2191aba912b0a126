#pragma once

#include "client/cli/command.h"
#include "client/cli/output/message_format.h"

namespace holler::cli {

// Prints messages until Ctrl-C or --count.
class PrintLoop {
 public:
  // Gives the next message to print, if one comes within that time.
  using Source = std::function<std::optional<Message>(Duration)>;

  void declare(Arguments& arguments);
  // Prints `banner` on standard error first.
  void run(const std::string& banner, Output& output, const Source& next) const;

 private:
  std::uint64_t count_ = 0;  // 0 is no limit.
  MessageFormat format_;
};

}  // namespace holler::cli
