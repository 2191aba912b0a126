#include "tests/support/descriptor.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>

#include "tests/support/wait.h"

namespace holler::test {

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

void Descriptor::close() {
  if (number_ >= 0) ::close(std::exchange(number_, -1));
}

bool Descriptor::wait_for(short events) const {
  constexpr auto kTimeout = static_cast<int>(std::chrono::milliseconds(kWaitTimeout).count());
  pollfd watch{.fd = number_, .events = events};
  return checked(::poll(&watch, 1, kTimeout), "poll") > 0;
}

}  // namespace holler::test
