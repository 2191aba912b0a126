// The way that systems other than Linux take.
#define HOLLER_POSIX_ONLY

#include <gtest/gtest.h>

#include "client/common/platform.h"

namespace holler::platform {
namespace {

void expect_flags_and_close(int descriptor, Blocking blocking) {
  EXPECT_EQ(::fcntl(descriptor, F_GETFD), FD_CLOEXEC);
  EXPECT_EQ((::fcntl(descriptor, F_GETFL) & O_NONBLOCK) == 0, blocking == Blocking::kYes);
  ::close(descriptor);
}

TEST(Posix, APipeIsNotInheritedAndBlocksOnlyIfAsked) {
  for (const Blocking blocking : {Blocking::kNo, Blocking::kYes}) {
    std::array<int, 2> ends{};
    ASSERT_EQ(open_pipe(ends, blocking), 0);
    for (const int end : ends) expect_flags_and_close(end, blocking);
  }
}

TEST(Posix, ASocketIsNotInheritedAndDoesNotBlock) {
  expect_flags_and_close(open_tcp_socket(AF_INET), Blocking::kNo);
  EXPECT_EQ(open_tcp_socket(-1), -1);
}

}  // namespace
}  // namespace holler::platform
