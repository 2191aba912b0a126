#include "client/src/receive/receive_window.h"

#include "tests/client/fixture.h"

namespace holler::test {
namespace {

TEST(ReceiveWindow, GrantsOnlyFreeRoomAndNotInSmallAmounts) {
  detail::ReceiveWindow window(800);
  EXPECT_EQ(window.grant_due(false), 800);
  window.on_granted(800);
  window.on_received(500);
  window.reserve(500);
  EXPECT_EQ(window.grant_due(false), 0);
  window.release(100);
  EXPECT_EQ(window.grant_due(false), 0);
  window.release(1);
  EXPECT_EQ(window.grant_due(false), 101);
}

TEST(ReceiveWindow, AfterAMoveHasOverfilledItGrantsHalfOfWhatIsReleased) {
  detail::ReceiveWindow window(800);
  window.reserve(5000);
  window.allow_excess();
  EXPECT_EQ(window.grant_due(false), 0);
  window.release(400);
  EXPECT_EQ(window.grant_due(false), 200);
  for (int i = 0; i < 10; ++i) {
    window.reserve(1000);
    window.release(1000);
  }
  window.release(4600);
  EXPECT_EQ(window.grant_due(false), 800);
}

TEST(ReceiveWindow, GrantsAtMostAMebibyteAndIgnoresAFullBufferWhileDraining) {
  EXPECT_EQ(detail::ReceiveWindow(SIZE_MAX).grant_due(false), 1 << 20);
  detail::ReceiveWindow window(800);
  window.reserve(5000);
  EXPECT_EQ(window.grant_due(false), 0);
  EXPECT_EQ(window.grant_due(true), 1 << 20);
}

}  // namespace
}  // namespace holler::test
