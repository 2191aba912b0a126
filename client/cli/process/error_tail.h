#pragma once

#include <string>

#include "client/cli/process/descriptor.h"

namespace holler::cli {

// Copies a child's standard error to ours, and remembers the end of it.
class ErrorTail {
 public:
  // Takes over the reading end of a pipe.
  explicit ErrorTail(int pipe) : pipe_(pipe) {}

  // Negative once all its writers have closed it.
  int pipe() const { return pipe_.get(); }
  // Copies what the pipe holds, without waiting for more.
  void read();
  std::string text() const { return tail_.substr(0, tail_.find_last_not_of(" \t\r\n") + 1); }

 private:
  Descriptor pipe_;
  std::string tail_;
};

}  // namespace holler::cli
