#include "broker/protocols/amqp/channel/unsettled_deliveries.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace holler::amqp {
namespace {

TEST(AmqpUnsettledDeliveries, AgreeWithASet) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  UnsettledDeliveries unsettled;
  std::set<std::uint64_t> model;
  for (std::uint64_t last = 1; last < 20'000; ++last) {
    unsettled.add(last, last);
    model.insert(last);
    const std::uint64_t tag = random() % 500 == 0 ? 0 : last + 1 - random() % std::min(last, 9UL);
    const bool multiple = random() % 8 == 0;
    const bool is_known = model.contains(tag) || (tag == 0 && multiple);
    std::vector<engine::DeliveryId> taken;
    const auto visit = [&](const UnsettledDeliveries::Entry& entry) {
      taken.push_back(entry.delivery);
    };
    ASSERT_EQ(unsettled.take(tag, multiple, visit), is_known);
    const auto end = tag == 0 ? model.end() : model.upper_bound(tag);
    const auto begin = !is_known ? end : model.lower_bound(multiple ? 0 : tag);
    ASSERT_EQ(taken, std::vector(begin, end));
    model.erase(begin, end);
  }
}

TEST(AmqpUnsettledDeliveries, CanBeSettledAgainAfterARollback) {
  UnsettledDeliveries unsettled;
  for (std::uint64_t tag = 1; tag <= 5; ++tag) unsettled.add(tag, 10 * tag);
  std::vector<UnsettledDeliveries::Entry> taken;
  const auto keep = [&](const UnsettledDeliveries::Entry& entry) { taken.push_back(entry); };
  ASSERT_TRUE(unsettled.take(4, false, keep));
  ASSERT_TRUE(unsettled.take(2, true, keep));
  EXPECT_FALSE(unsettled.take(4, false, keep));
  EXPECT_EQ(unsettled.size(), 2U);

  unsettled.put_back(taken);
  std::vector<engine::DeliveryId> all;
  ASSERT_TRUE(unsettled.take(0, true, [&](const auto& entry) { all.push_back(entry.delivery); }));
  EXPECT_EQ(all, (std::vector<engine::DeliveryId>{10, 20, 30, 40, 50}));
}

TEST(AmqpUnsettledDeliveries, FreeTheirMemoryOnceSettled) {
  UnsettledDeliveries unsettled;
  for (std::uint64_t tag = 1; tag <= 1000; ++tag) unsettled.add(tag, tag);
  ASSERT_TRUE(unsettled.take(1000, true, [](const auto&) {}));
  EXPECT_EQ(unsettled.memory_used(), 0U);
}

}  // namespace
}  // namespace holler::amqp
