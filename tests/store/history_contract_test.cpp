#include "tests/store/fixture.h"
#include "tests/store/history_script.h"

namespace holler::store {
namespace {

using namespace std::chrono_literals;
using testing::IsEmpty;
using testing::SizeIs;
using testing::UnorderedElementsAre;

test::HistoryScript script_for(const std::unique_ptr<Store>& store) {
  return test::HistoryScript([&store]() -> HistoryStore& { return store->history(); });
}

TEST_P(StoreContract, HistoryReturnsEveryByteOfAMessage) {
  auto script = script_for(store);
  script.keep("#", 5);
  const OwnedMessage full{"caf\xc3\xa9.x", std::string("\0\xff\r\n", 4), "headers", "_reply.1"};
  const OwnedMessage empty{"a"};
  const OwnedMessage large{"a", std::string(core::kMiB, 'x')};
  store->history().append(std::vector{&full, &empty, &large}, script.now);
  store->commit();
  restart();
  const auto chunk = store->history().read_after("#", 0, script.now)->next(kAll, script.now);
  ASSERT_THAT(chunk.messages, SizeIs(3));
  EXPECT_EQ(chunk.messages[0].content, full);
  EXPECT_EQ(chunk.messages[1].content, empty);
  EXPECT_EQ(chunk.messages[2].content, large);
}

TEST_P(StoreContract, HistoryKeepsItsRulesAndNumbersAcrossRestarts) {
  auto script = script_for(store);
  script.keep("a", 5);
  script.keep("b.#", UINT64_MAX, 1h);
  script.keep("c", 1);
  script.keep("a", 7, 1s);
  script.publish("c", 2);
  store->history().forget("c", script.now);
  store->history().forget("never.kept", script.now);
  store->commit();
  script.keep("uncommitted", 1);
  script.publish("a");
  restart();
  EXPECT_THAT(store->history().rules(),
              UnorderedElementsAre(KeepRule{"a", 7, 1s}, KeepRule{"b.#", UINT64_MAX, 1h}));
  EXPECT_EQ(store->history().newest(), 2U);
  script.publish("a");
  EXPECT_EQ(script.after("#", 0), "3");
}

TEST_P(StoreContract, HistoryReadsTheLastOfEachTopicInOrder) {
  auto script = script_for(store);
  script.keep("#", 3);
  script.keep("room", 3);
  for (const char* topic : {"a.x", "a.y", "a", "a.x", "ab", "room", "a.x", "a.y", "a.x"}) {
    script.publish(topic);
  }
  EXPECT_EQ(script.last("a.#", 1), "3 8 9");
  EXPECT_EQ(script.last("a.*", 2), "2 7 8 9");
  EXPECT_EQ(script.last("a.x", UINT64_MAX), "4 7 9");
  EXPECT_EQ(script.last("*", 1), "3 5");
  EXPECT_EQ(script.last("room", 1), "6");
  EXPECT_EQ(script.last("#", 0), "");
}

TEST_P(StoreContract, HistoryRefusesToResumeExactlyWhenTheCountCostAMessage) {
  auto script = script_for(store);
  script.keep("#", 5);
  script.publish("quiet");
  script.publish("busy", 5);
  EXPECT_EQ(script.after("busy", 1), "2 3 4 5 6");
  script.publish("busy", 2);
  EXPECT_EQ(script.after("busy", 1), "refused");
  EXPECT_EQ(script.after("#", 2), "refused");
  EXPECT_EQ(script.after("#", 3), "4 5 6 7 8");
  EXPECT_EQ(script.after("quiet.#", 1), "");
  EXPECT_EQ(script.after("#", 0), "1 4 5 6 7 8");
}

TEST_P(StoreContract, HistoryRefusesToResumeExactlyWhenAgeCostAMessage) {
  auto script = script_for(store);
  script.keep("a", 100, 10s);
  script.publish("a", 2);
  script.now += 5s;
  script.publish("a");
  script.now += 4999ms;
  EXPECT_EQ(script.after("a", 1), "2 3");
  script.now += 1ms;
  EXPECT_EQ(script.after("a", 1), "refused");
  EXPECT_EQ(script.after("a", 2), "3");
}

TEST_P(StoreContract, HistoryKeepsWhatAnyRuleWants) {
  auto script = script_for(store);
  script.keep("a.#", 1);
  script.keep("#.x", 3, 1s);
  script.publish("a.x", 4);
  EXPECT_EQ(script.after("a.x", 0), "2 3 4");
  script.now += 1s;
  EXPECT_EQ(script.after("a.x", 0), "4");
}

TEST_P(StoreContract, HistoryThatWasForgottenIsAGap) {
  auto script = script_for(store);
  script.keep("a", 5);
  script.publish("a", 3);
  store->history().forget("a", script.now);
  script.keep("a", 5);
  while (store->tidy(script.now)) store->commit();
  store->commit();
  restart();
  EXPECT_EQ(script.after("a", 2), "refused");
  EXPECT_EQ(script.after("a", 3), "");
  EXPECT_EQ(script.after("a", 0), "");
}

TEST_P(StoreContract, HistoryIsNotBroughtBackByAWiderRule) {
  auto script = script_for(store);
  script.keep("counted", 5);
  script.keep("aged", 5, 1s);
  script.publish("counted", 4);
  script.publish("aged");
  script.keep("counted", 2);
  script.now += 1s;
  script.keep("#", 100);
  store->commit();
  restart();
  EXPECT_EQ(script.after("#", 0), "3 4");
}

TEST_P(StoreContract, HistoryReadersFollowAppendsAcrossCommits) {
  auto script = script_for(store);
  script.keep("#", 100);
  script.publish("a", 3);
  const auto reader = store->history().read_last("a", 1, script.now);
  script.publish("a", 2);
  store->commit();
  EXPECT_EQ(script.rest_of(*reader), "3 4 5");
  script.publish("b");
  script.publish("a");
  EXPECT_EQ(script.rest_of(*reader), "7");
}

TEST_P(StoreContract, HistoryReadersAreToldOnlyOfWhatTheyLose) {
  auto script = script_for(store);
  script.keep("a", 3);
  script.publish("a", 3);
  const auto wants_all = store->history().read_after("a", 0, script.now);
  const auto wants_one = store->history().read_last("a", 1, script.now);
  const auto too_late = store->history().read_last("a", 2, script.now);
  script.publish("a", 2);
  EXPECT_EQ(script.rest_of(*wants_all), "gap 3 4 5");
  EXPECT_EQ(script.rest_of(*wants_one), "3 4 5");
  store->history().forget("a", script.now);
  EXPECT_EQ(script.rest_of(*wants_one), "");
  EXPECT_EQ(script.rest_of(*too_late), "gap");
}

TEST_P(StoreContract, NamespacesHaveTheirOwnHistoryOnOneSequence) {
  auto ours = script_for(store);
  auto theirs = script_for(store);
  theirs.namespace_id = store->create_namespace("team");
  ours.keep("#", 3);
  theirs.keep("#", 1);
  ours.publish("a", 2);
  const auto reader = store->history().read_after("#", 0, ours.now);
  theirs.publish("a", 2);
  ours.publish("a");
  theirs.publish("b");
  EXPECT_EQ(ours.rest_of(*reader), "1 2 5");
  EXPECT_EQ(theirs.last("#", 9), "4 6");
  EXPECT_EQ(theirs.after("a", 2), "refused");
  EXPECT_EQ(ours.after("a", 2), "5");
  EXPECT_EQ(ours.last("b", 9), "");
}

TEST_P(StoreContract, HistoryThatOneNamespaceLosesIsNoGapInAnother) {
  auto ours = script_for(store);
  auto theirs = script_for(store);
  theirs.namespace_id = store->create_namespace("team");
  ours.keep("#", 3);
  theirs.keep("#", 3);
  ours.publish("a");
  theirs.publish("a.b", 2);
  store->history().forget("#", ours.now, theirs.namespace_id);
  store->commit();
  restart();
  EXPECT_THAT(store->history().rules(), UnorderedElementsAre(KeepRule{"#", 3}));
  for (int day = 0; day < 3; ++day) {
    now = theirs.now = ours.now += 25h;
    tidy();
    EXPECT_EQ(ours.after("#", 1), "");
    EXPECT_EQ(ours.last("#", 9), "1");
    EXPECT_EQ(theirs.after("#", 1), "refused");
  }
}

TEST_P(StoreContract, HistoryChunksKeepToTheirAmount) {
  auto script = script_for(store);
  script.keep("a", 100);
  script.publish("a", 10);
  const auto reader = store->history().read_after("a", 0, script.now);
  EXPECT_THAT(reader->next({0, 1000}, script.now).messages, IsEmpty());
  EXPECT_THAT(reader->next({3, 1000}, script.now).messages, SizeIs(3));
  const auto chunk = reader->next({100, 1}, script.now);
  EXPECT_THAT(chunk.messages, SizeIs(1));
  EXPECT_FALSE(chunk.caught_up);
  EXPECT_EQ(script.rest_of(*reader), "5 6 7 8 9 10");
}

}  // namespace
}  // namespace holler::store
