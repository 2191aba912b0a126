#include "broker/protocols/frame/delivery_window.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "broker/core/text/units.h"
#include "tests/protocols/recorded_output.h"

namespace holler::frame {
namespace {

TEST(DeliveryWindow, AnyWindowAllowsOneFrameAndTheExcessIsADebt) {
  DeliveryWindow window;
  RecordedOutput output;
  EXPECT_FALSE(window.try_take(1));
  window.open(1, output);
  EXPECT_TRUE(window.try_take(100));
  window.open(99, output);
  EXPECT_FALSE(window.try_take(1));
  window.open(1, output);
  EXPECT_TRUE(window.try_take(1));
}

TEST(DeliveryWindow, ReleasesWithheldFramesInOrderAsFarAsItOpens) {
  const std::string first(core::kMiB, 'a');
  const std::string second(core::kMiB, 'b');
  core::BlockPool pool;
  DeliveryWindow window;
  RecordedOutput output;
  window.withheld().push(first, pool);
  window.withheld().push(second, pool);
  window.open(core::kMiB, output);
  EXPECT_TRUE(output.bytes == first);
  EXPECT_FALSE(window.try_take(1));
  window.open(DeliveryWindow::kUnlimited, output);
  EXPECT_TRUE(output.bytes == first + second);
}

TEST(DeliveryWindow, DoesNotOverflow) {
  DeliveryWindow window;
  RecordedOutput output;
  for (int times = 0; times < 3; ++times) window.open(DeliveryWindow::kUnlimited, output);
  EXPECT_TRUE(window.try_take(1));
}

}  // namespace
}  // namespace holler::frame
