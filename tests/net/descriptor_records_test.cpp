#include "broker/net/descriptor_records.h"

#include <gtest/gtest.h>

#include "broker/net/events.h"
#include "broker/net/loop.h"

namespace holler::net {
namespace {

TEST(DescriptorRecords, AreMeasuredAndALoopCanUseAndFreeThem) {
  const std::size_t size = keep_descriptor_records_apart();
  EXPECT_GE(size, sizeof(void*));
  EXPECT_LE(size, 64);  // Anything larger would be one of libevent's other allocations.
  Loop loop;
  const Waker waker(loop);
  waker.wake();
  loop.poll(/*wait=*/true);
}

}  // namespace
}  // namespace holler::net
