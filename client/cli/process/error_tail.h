#pragma once

#include <memory>
#include <string>

#include "client/cli/process/descriptor.h"

namespace holler::cli {

// Copies a child's standard error to ours, and remembers the end of it.
class ErrorTail {
 public:
  // Takes over the reading end of a pipe.
  explicit ErrorTail(int pipe);

  // Negative once all its writers have closed it.
  int pipe() const { return pipe_->get(); }
  // Copies what the pipe holds, without waiting for more.
  void read();
  // Call when the child has ended. A process that it has left behind may go on writing.
  std::string finish();

 private:
  std::shared_ptr<Descriptor> pipe_;
  std::string tail_;
};

}  // namespace holler::cli
