#include <gtest/gtest.h>

#include <vector>

#include "tests/protocols/frame/codec/round_trip.h"

namespace holler::frame {
namespace {

using Messages = std::vector<core::Message>;

TEST(FrameEncoder, NeighboursShareABatchIfOnlyTheirPayloadsDiffer) {
  std::string headers;
  ASSERT_FALSE(core::append_header(headers, {"empty", ""}));
  ASSERT_FALSE(core::append_header(headers, {"größe", std::string(300, '\xff')}));
  EXPECT_EQ(round_trip(1, "t", Messages{{""}}), 1);
  EXPECT_EQ(round_trip(1, "t", Messages{{""}, {""}}), 1);
  EXPECT_EQ(round_trip(1, "t", Messages{{"a", headers, "r"}, {"", headers, "r"}}), 1);
  EXPECT_EQ(round_trip(1, "t", Messages{{"a"}, {"b"}, {"c", headers}, {"d", headers, "r"}, {"e"}}),
            4);
}

TEST(FrameEncoder, SizesAreRightOnBothSidesOfEachVarintLength) {
  const std::string bytes(std::size_t{1} << 21, 'x');
  for (const std::size_t edge : {std::size_t{1} << 7, std::size_t{1} << 14, bytes.size()}) {
    for (std::size_t size = edge - 30; size <= edge; ++size) {
      const std::string_view payload(bytes.data(), size);
      ASSERT_EQ(round_trip(1, "t", Messages{{payload}}), 1) << size;
      ASSERT_EQ(round_trip(UINT32_MAX, "t", Messages{{payload}, {"y"}}), 1) << size;
    }
  }
}

}  // namespace
}  // namespace holler::frame
