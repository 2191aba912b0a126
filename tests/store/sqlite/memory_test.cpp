#include "broker/store/sqlite/open.h"
#include "tests/store/fixture.h"

namespace holler::store {
namespace {

using namespace std::chrono_literals;
using core::kMiB;

class MemoryStore : public StoreFixture {
 protected:
  void SetUp() override {
    store = sqlite::open_in_memory(kMiB, kMiB);
    create_queue();
    store->commit();
  }

  // Returns how many there was room for.
  int fill_with_ids() {
    int count = 0;
    while (store->has_room_for_id() && count < 1'000'000) {
      jobs().remember("publish-" + std::to_string(count++), now + 1min);
      // Until a commit, the space in use is an estimate that errs on the high side.
      if (!store->has_room_for_id()) {
        EXPECT_TRUE(store->commit());
      }
    }
    return count;
  }
};

TEST_F(MemoryStore, IdsFillOnlyTheirOwnShareAndNoneIsForgottenEarly) {
  const int count = fill_with_ids();
  EXPECT_THAT(count, testing::AllOf(testing::Gt(10'000), testing::Lt(100'000)));
  tidy();
  EXPECT_FALSE(store->has_room_for_id());
  EXPECT_TRUE(store->has_room(kMiB - 10'000));
  EXPECT_TRUE(jobs().remembers("publish-0", now));
  now += 1min;
  tidy();
  EXPECT_GT(fill_with_ids(), count * 9 / 10);
}

TEST_F(MemoryStore, JobsLeaveTheShareOfIdsAlone) {
  add_many(1, kMiB);
  store->commit();
  EXPECT_FALSE(store->has_room(1));
  EXPECT_TRUE(store->has_room_for_id());
}

TEST_F(MemoryStore, ASharedJobTakesAboutWhatTheEngineCounts) {
  const std::vector<QueueId> queues = create_queues(1000);
  store->commit();
  const auto room = [&] {
    std::size_t bytes = kMiB;
    while (bytes > 0 && !store->has_room(bytes)) bytes -= 1024;
    return bytes;
  };
  const std::size_t before = room();
  add_shared(std::string(100'000, 'x'), queues);
  store->commit();
  EXPECT_LT(before - room(), 100'000 + 1000 * kSharedJobBytes * 5 / 4);
}

}  // namespace
}  // namespace holler::store
