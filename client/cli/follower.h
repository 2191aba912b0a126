#pragma once

#include "client/cli/command.h"
#include "client/cli/format.h"

namespace holler::cli {

// Prints messages until Ctrl-C or --count.
class Follower {
 public:
  // Gives the next message to print, if one comes within that time.
  using Source = std::function<std::optional<Message>(Duration)>;

  void declare(Arguments& arguments);
  // Says `greeting` on standard error first.
  void follow(const std::string& greeting, Output& output, const Source& next) const;

 private:
  std::uint64_t count_ = 0;  // 0 has no end.
  Format format_;
};

}  // namespace holler::cli
