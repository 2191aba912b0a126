#include "broker/protocols/frame/publish_credit.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace holler::frame {
namespace {

constexpr std::size_t kBudget = 100 * core::kKiB;

TEST(PublishCredit, AllowsFramesWhileItIsAboveZero) {
  std::size_t publishers = 0;
  PublishCredit credit(publishers);
  EXPECT_TRUE(credit.spend(PublishCredit::kMinimum - 1));
  EXPECT_TRUE(credit.spend(core::kMiB));
  EXPECT_FALSE(credit.spend(1));
}

TEST(PublishCredit, IsRefilledOnlyAfterAQuarterIsUsed) {
  std::size_t publishers = 0;
  PublishCredit credit(publishers);
  EXPECT_EQ(credit.refill(kBudget), 0U);
  credit.spend(PublishCredit::kMinimum);
  EXPECT_EQ(credit.refill(kBudget), kBudget);
  credit.spend(kBudget / 4 - 1);
  EXPECT_EQ(credit.refill(kBudget), 0U);
  credit.spend(1);
  EXPECT_EQ(credit.refill(kBudget), kBudget / 4);
}

TEST(PublishCredit, PublishersShareTheBudgetWithinBounds) {
  std::size_t publishers = 0;
  PublishCredit credit(publishers);
  credit.spend(PublishCredit::kMinimum);
  EXPECT_EQ(credit.refill(0), PublishCredit::kMinimum);
  credit.spend(PublishCredit::kMinimum);
  {
    const PublishCredit idle(publishers);
    PublishCredit other(publishers);
    other.spend(1);
    EXPECT_EQ(credit.refill(kBudget), kBudget / 2);
  }
  EXPECT_EQ(publishers, 1U);
  credit.spend(kBudget / 2);
  EXPECT_EQ(credit.refill(100 * core::kMiB), PublishCredit::kMaximum);
}

}  // namespace
}  // namespace holler::frame
