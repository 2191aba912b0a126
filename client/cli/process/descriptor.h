#pragma once

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

#include "client/cli/process/interrupt.h"

namespace holler::cli {

// Returns the result of a system call, or throws "what: cause" if it is negative.
template <class Result>
Result checked(Result result, const std::string& what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

// Waits at most kPollInterval for POLLIN or POLLOUT. True if reading or writing would not block.
inline bool is_ready(int descriptor, short event) {
  pollfd request{.fd = descriptor, .events = event};
  return ::poll(&request, 1, kPollInterval.count()) > 0;
}

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  int get() const { return number_; }
  void close() {
    if (number_ >= 0) ::close(std::exchange(number_, -1));
  }

 private:
  int number_;
};

}  // namespace holler::cli
