// What every store counts toward a namespace's cap.

#include "tests/store/fixture.h"

namespace holler::store {
namespace {

using namespace std::chrono_literals;

auto is_about(std::uint64_t bytes) {
  return testing::AllOf(testing::Ge(bytes), testing::Le(bytes + 1000));
}

// A shared store may leave out what has not been committed.
std::uint64_t committed_bytes(Store& store, NamespaceId id) {
  store.commit();
  const std::uint64_t bytes = store.bytes_in(id);
  store.commit();
  return bytes;
}

TEST_P(StoreContract, ANamespaceCountsEachOfItsMessagesOnceAndWhole) {
  const NamespaceId team = store->create_namespace("team");
  const QueueId in_root = queue;
  const QueueId first = jobs().create_queue({.name = "a", .namespace_id = team});
  const QueueId second = jobs().create_queue({.name = "b", .namespace_id = team});
  add_shared(std::string(7000, 'x'), {in_root});
  EXPECT_EQ(committed_bytes(*store, team), 0);
  const OwnedMessage shared{.topic = "t", .headers = std::string(5000, 'h')};
  jobs().append(std::vector<NewJob>{{first, &shared}, {second, &shared}}, now);
  const std::uint64_t counted = committed_bytes(*store, team);
  EXPECT_THAT(counted, is_about(5000));

  add_shared(std::string(9000, 'u'), {first});
  restart();
  EXPECT_EQ(committed_bytes(*store, team), counted);
  queue = second;
  settle(claim(), {.action = Settlement::Action::kMove, .to = first});
  EXPECT_EQ(committed_bytes(*store, team), counted);
  queue = first;
  settle(claim(1));
  EXPECT_THAT(committed_bytes(*store, team), is_about(5000));
  jobs().drop_queue(first);
  tidy();
  EXPECT_EQ(committed_bytes(*store, team), 0);
  EXPECT_THAT(committed_bytes(*store, kDefaultNamespace), is_about(7000));
}

TEST_P(StoreContract, AJobSaysWhetherItsMessageIsShared) {
  const QueueId other = jobs().create_queue({.name = "other"});
  add_shared(std::string(5000, 'x'), {queue, other});
  add_shared(std::string(5000, 'y'), {queue});
  const std::vector<Job> held = claim();
  ASSERT_EQ(held.size(), 2);
  const std::vector<Job> read = jobs().read(queue, std::vector{held[0].id, held[1].id});
  EXPECT_TRUE(read.at(0).shares_message);
  EXPECT_FALSE(read.at(1).shares_message);
}

TEST_P(StoreContract, ANamespaceCountsTheLastErrorOfAJob) {
  const NamespaceId team = store->create_namespace("team");
  queue = jobs().create_queue({.name = "a", .namespace_id = team});
  const QueueId dead = jobs().create_queue({.name = "b", .namespace_id = team});
  add_shared("x", {queue});
  const std::uint64_t without_error = committed_bytes(*store, team);
  settle(claim(), {.action = Settlement::Action::kRetry, .error = std::string(1000, 'e')});
  EXPECT_EQ(committed_bytes(*store, team), without_error + 1000);
  settle(claim(), {.action = Settlement::Action::kMove, .to = dead, .error = "short"});
  EXPECT_EQ(committed_bytes(*store, team), without_error + 5);
  restart();
  EXPECT_EQ(committed_bytes(*store, team), without_error + 5);
  queue = dead;
  settle(claim());
  EXPECT_EQ(committed_bytes(*store, team), 0);
}

TEST_P(StoreContract, ANamespacesCountFollowsJobsThatShareRows) {
  ASSERT_EQ(committed_bytes(*store, kDefaultNamespace), 0);
  add_many(300, 20);
  add_many(3, 20, {.key = "key"});
  const std::vector<Job> held = claim(100);
  for (std::size_t index = 0; index < held.size(); index += 3) settle({held[index]});
  const std::uint64_t counted = committed_bytes(*store, kDefaultNamespace);
  EXPECT_GT(counted, 269 * (20 + 64));
  restart();
  EXPECT_EQ(committed_bytes(*store, kDefaultNamespace), counted);
  jobs().drop_queue(queue);
  tidy();
  EXPECT_EQ(committed_bytes(*store, kDefaultNamespace), 0);
}

TEST_P(StoreContract, ANamespaceCountsItsHistoryAndIdsUntilTheyAreDeleted) {
  const NamespaceId team = store->create_namespace("team");
  ASSERT_EQ(committed_bytes(*store, team), 0);
  HistoryStore& history = store->history();
  history.keep({.pattern = "t", .count = 2, .age = 1h, .namespace_id = team}, now);
  const OwnedMessage message{"t", std::string(5000, 'x')};
  for (int count = 0; count < 3; ++count) {
    EXPECT_EQ(history.is_at_count("t", team), count == 2);
    history.append(std::vector{&message}, now, team);
    store->commit();
  }
  EXPECT_FALSE(history.is_at_count("t", kDefaultNamespace));
  now += 1min;
  tidy();
  const std::uint64_t kept = committed_bytes(*store, team);
  EXPECT_THAT(kept, is_about(10'000));
  jobs().remember(std::string(200, 'i'), now + 10min, team);
  const std::uint64_t with_id = committed_bytes(*store, team);
  EXPECT_THAT(with_id, is_about(kept + 200));
  restart();
  EXPECT_EQ(committed_bytes(*store, team), with_id);
  EXPECT_EQ(committed_bytes(*store, kDefaultNamespace), 0);

  for (int round = 0; round < 2; ++round) {
    now += 25h;
    tidy();
  }
  EXPECT_EQ(committed_bytes(*store, team), 0);
}

}  // namespace
}  // namespace holler::store
