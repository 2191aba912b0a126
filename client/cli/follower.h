#pragma once

#include "client/cli/command.h"
#include "client/cli/format.h"

namespace holler::cli {

// Subscribes, and prints messages until Ctrl-C or --count.
class Follower {
 public:
  void declare(Arguments& arguments);
  // A message is printed and counted if `accept` returns true for it.
  void follow(Client& client, const std::string& pattern, Output& output,
              const std::function<bool(const Message&)>& accept) const;

 private:
  std::uint64_t count_ = 0;  // 0 has no end.
  Format format_;
};

}  // namespace holler::cli
