#include "broker/protocols/frame/batch_result.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <tuple>
#include <vector>

namespace holler::frame {
namespace {

const core::Error kFull{core::ErrorCode::kQueueFull, "full"};

TEST(BatchResult, IsSentOnlyIfAskedForOrSomethingIsRefused) {
  EXPECT_EQ(BatchResult(7).frame()->result().id(), 7U);
  BatchResult unasked(0);
  EXPECT_EQ(unasked.frame(), nullptr);
  unasked.refuse(0, kFull);
  EXPECT_NE(unasked.frame(), nullptr);
}

TEST(BatchResult, MergesConsecutiveItemsWithTheSameError) {
  BatchResult result(1);
  for (const std::uint32_t index : {0U, 1U, 3U}) result.refuse(index, kFull);
  result.refuse(4, {core::ErrorCode::kQueueFull, "another"});
  std::vector<std::tuple<std::uint32_t, std::uint32_t>> ranges;
  for (const v1::Refusal& entry : result.frame()->result().refusals()) {
    ranges.emplace_back(entry.first(), entry.count());
  }
  EXPECT_EQ(ranges, (decltype(ranges){{0, 2}, {3, 1}, {4, 1}}));
}

TEST(BatchResult, KeepsOnlyTheFirstHundredTexts) {
  BatchResult result(1);
  for (std::uint32_t entry = 0; entry <= 100; ++entry) result.refuse(2 * entry, kFull);
  const v1::Result& sent = result.frame()->result();
  EXPECT_EQ(sent.refusals(99).error().text(), "full");
  EXPECT_EQ(sent.refusals(100).error().text(), "");
  EXPECT_EQ(sent.refusals(100).error().code(), "queue-full");
}

}  // namespace
}  // namespace holler::frame
