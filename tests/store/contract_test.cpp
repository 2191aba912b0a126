#include <random>
#include <set>
#include <thread>

#include "tests/store/fixture.h"
#include "tests/store/model.h"

namespace holler::store {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using Action = Settlement::Action;

TEST_P(StoreContract, KeepsQueuesWithTheirSettingsAndPatterns) {
  const QueueId mail =
      jobs().create_queue({.name = "mail", .dead_letters = queue, .settings = "settings"});
  for (const char* pattern : {"a.*", "b", "b", "c"}) jobs().bind(mail, pattern);
  jobs().unbind(mail, "c");
  store->commit();
  restart();
  const std::vector<QueueRecord> records = jobs().queues();
  ASSERT_EQ(records.size(), 2);
  EXPECT_EQ(records[1].id, mail);
  EXPECT_EQ(records[1].name, "mail");
  EXPECT_EQ(records[1].settings, "settings");
  EXPECT_EQ(records[1].dead_letters, queue);
  EXPECT_THAT(records[1].patterns, ElementsAre("a.*", "b"));
  EXPECT_THAT(records[0].patterns, IsEmpty());
}

TEST_P(StoreContract, KeepsDefinitionsOfAnyBytes) {
  const Definition odd{std::string("b\0\xff", 3) + std::string(10'000, 'k'), std::string(1, '\0')};
  jobs().define(
      std::vector<Definition>{{"c", "old"}, odd, {"a", "gone"}, {"c", "new"}, {"a"}, {"z"}});
  store->commit();
  jobs().define(std::vector<Definition>{{"c"}, {"d", "undone"}});
  restart();
  EXPECT_THAT(jobs().definitions(), ElementsAre(odd, Definition{"c", "new"}));
}

TEST_P(StoreContract, ReadsHeldJobsWithTheirEnvelopes) {
  const core::Death death{"q", core::Death::Reason::kOverflow, 3, true, now, "x", "k", 0ms};
  const OwnedMessage content = with_envelope({"t", "2"}, {"x", "", "\xff", 5s, 200, {death, {}}});
  add("1");
  jobs().append(std::array{NewJob{queue, &content, "", 200}}, now);
  add_many(3, 1);
  store->commit();
  restart();
  now += 1s;
  const std::vector<Job> held = claim();
  const std::vector<Job> read = jobs().read(queue, std::array{held[3].id, held[1].id, held[0].id});
  ASSERT_THAT(payloads(read), ElementsAre(held[3].message.payload, "1", "2"));
  EXPECT_EQ(read[1].message, (OwnedMessage{"topic", "1"}));
  EXPECT_EQ(read[2].message, content);
  EXPECT_EQ(read[2].joined, kStart);
  EXPECT_EQ(counts().held, 5);
}

TEST_P(StoreContract, CountsThePayloadBytesOfAQueueThatAsks) {
  const QueueId other = jobs().create_queue({.name = "other", .counts_bytes = true});
  queue = jobs().create_queue({.name = "weighed", .counts_bytes = true});
  for (const std::size_t size : {1U, 20U, 300U, 4000U, 50'000U}) add(std::string(size, 'x'));
  settle(claim(1));
  settle(claim(1), {.action = Action::kMove, .to = other});
  claim(1);
  EXPECT_EQ(jobs().purge(queue, jobs().mark(), 1), 1);
  EXPECT_EQ(jobs().payload_bytes(queue), 50'300);
  store->commit();
  add("undone");
  restart();
  EXPECT_EQ(jobs().payload_bytes(queue), 50'300);
  EXPECT_EQ(jobs().payload_bytes(other), 20);
  EXPECT_TRUE(jobs().queues().back().counts_bytes);
}

TEST_P(StoreContract, ADroppedQueueLeavesNothingToItsName) {
  add_many(3, 10, {.key = "k"});
  jobs().bind(queue, "a");
  claim();
  const QueueId dropped = queue;
  jobs().drop_queue(queue);
  EXPECT_THAT(jobs().queues(), IsEmpty());
  store->commit();
  restart();
  tidy();
  create_queue();
  EXPECT_GT(queue, dropped);
  EXPECT_THAT(jobs().queues().at(0).patterns, IsEmpty());
  add("new", {.key = "k"});
  EXPECT_THAT(payloads(claim()), ElementsAre("new"));
}

TEST_P(StoreContract, KeepsEveryByteOfAMessage) {
  const std::vector<OwnedMessage> contents{
      {}, {"t", std::string("\0\xff\n", 3), "a=b", "r"}, {"big", std::string(5 * core::kMiB, 'b')}};
  for (const OwnedMessage& content : contents) {
    jobs().append(std::vector<NewJob>{{.queue = queue, .message = &content}}, now);
  }
  store->commit();
  restart();
  for (const OwnedMessage& content : contents) EXPECT_TRUE(claim(1).at(0).message == content);
}

TEST_P(StoreContract, AKeyOutranksPriorityAndDelay) {
  add("first", {.key = "k", .delay = 1s});
  add("second", {.key = "k", .priority = 9});
  add("low");
  add("high", {.priority = 1});
  const JobStore::Claim early = jobs().claim(queue, kAll, now);
  EXPECT_THAT(payloads(early.jobs), ElementsAre("high", "low"));
  EXPECT_EQ(early.next_due, now + 1s);
  EXPECT_EQ(counts(), (Counts{.waiting = 1, .delayed = 1, .held = 2}));
  now += 1s;
  const std::vector<Job> first = claim();
  EXPECT_THAT(payloads(first), ElementsAre("first"));
  settle(first);
  EXPECT_THAT(payloads(claim()), ElementsAre("second"));
}

TEST_P(StoreContract, AttemptsOutliveAHoldButAReturnCostsNone) {
  add("job");
  const std::vector<Job> first = claim();
  EXPECT_EQ(first.at(0).attempts, 1);
  if (!GetParam().durable) settle(first, {.action = Action::kRetry});
  store->commit();
  restart();
  const std::vector<Job> held = claim();
  EXPECT_EQ(held.at(0).attempts, 2);
  settle(held, {.action = Action::kReturn});
  EXPECT_EQ(claim().at(0).attempts, 2);
}

TEST_P(StoreContract, RefusesToSettleAJobTwice) {
  add_many(2, 10);
  const std::vector<Job> held = claim(1);
  settle(held);
  if (store->sharing() == nullptr) {
    EXPECT_THROW(settle(held), std::logic_error);
  } else {  // It cannot tell that from a lease that has run out.
    store->commit();
    settle(held);
    EXPECT_THROW(store->commit(), StoreError);
    store->rollback();
  }
  EXPECT_EQ(jobs().size(queue), 1);
}

TEST_P(StoreContract, KnowsWhenItsOldestJobJoined) {
  EXPECT_EQ(jobs().oldest(queue), std::nullopt);
  const Time start = now;
  add("first");
  now += 1s;
  add("second");
  const std::vector<Job> held = claim(1);
  EXPECT_EQ(jobs().oldest(queue), start);
  settle(held);
  EXPECT_EQ(jobs().oldest(queue), now);
}

TEST_P(StoreContract, TheLongestDelayDoesNotWrapAround) {
  add("never", {.delay = Duration::max()});
  EXPECT_THAT(claim(), IsEmpty());
}

TEST_P(StoreContract, ManyDelaysThatEndTogetherAreAllCountedAndHandedOut) {
  for (int i = 1; i <= 2500; ++i) add("job", {.delay = Duration(i)});
  now += 1h;
  tidy();
  EXPECT_EQ(counts(), Counts{.waiting = 2500});
  EXPECT_EQ(drain(), 2500);
}

TEST_P(StoreContract, ExpiryGoesOnInSteps) {
  const QueueId dead = jobs().create_queue({.name = "dead"});
  add_many(2500, 1, {.key = "k"});
  JobStore::Expiry expiry{.oldest = now};
  std::size_t moved = 0;
  for (; expiry.oldest; moved += expiry.moved) expiry = jobs().expire(queue, now, dead, "ttl", now);
  EXPECT_EQ(moved, 2500);
  EXPECT_EQ(jobs().size(dead), 2500);
}

TEST_P(StoreContract, RemembersAnIdUntilItsTime) {
  jobs().remember("short", now + 1s);
  jobs().remember("renewed", now + 1s);
  jobs().remember("renewed", now + 1h);
  store->commit();
  jobs().remember("undone", now + 1h);
  restart();
  EXPECT_TRUE(jobs().remembers("short", now));
  EXPECT_FALSE(jobs().remembers("undone", now));
  now += 1s;
  EXPECT_FALSE(jobs().remembers("short", now));
  tidy();
  EXPECT_TRUE(jobs().remembers("renewed", now));
  EXPECT_FALSE(jobs().remembers("short", kStart)) << "it is still stored";
}

TEST_P(StoreContract, KnowsEachIdWhateverTheirOrder) {
  std::mt19937 random(7);
  std::set<std::string> known;
  std::set<std::string> committed;
  for (int run = 0; run < 30; ++run) {
    // Runs of rising ids, which cross earlier ones and repeat themselves.
    for (auto number = 1000 + random() % 2000, left = random() % 100; left > 0;
         --left, number += random() % 4) {
      const std::string id = std::to_string(number);
      ASSERT_EQ(jobs().remembers(id, now), known.contains(id)) << id;
      if (random() % 8 != 0 && known.insert(id).second) jobs().remember(id, now + 1h);
    }
    if (run % 5 == 4) {
      store->rollback();
      known = committed;
    } else if (run % 2 == 0) {
      store->commit();
      committed = known;
    }
  }
}

TEST_P(StoreContract, RoomRunsOutAtTheLimitAndComesBack) {
  constexpr std::size_t kLimit = 4 * core::kMiB;
  constexpr std::size_t kSize = 1000;
  store.reset();
  store = GetParam().open(scratch.path() / "limited", kLimit);
  const auto fill = [&] {
    std::size_t bytes = 0;
    for (; bytes <= kLimit && store->has_room(kSize); bytes += kSize) add_many(1, kSize);
    store->commit();
    EXPECT_THAT(bytes, testing::AllOf(testing::Gt(kLimit / 2), testing::Lt(kLimit)));
  };
  create_queue();
  EXPECT_FALSE(store->has_room(kLimit));
  fill();
  drain();
  fill();
  jobs().drop_queue(queue);
  tidy();
  create_queue();
  fill();
}

TEST_P(StoreContract, SettingsCanChange) {
  QueueRecord record{.name = "mail", .settings = std::string("\0\xff", 2)};
  record.id = jobs().create_queue(record);
  store->commit();
  restart();
  EXPECT_EQ(jobs().queues().at(0).settings, "");
  EXPECT_EQ(jobs().queues().at(1), record);
  record.settings = "changed";
  record.dead_letters = queue;
  record.counts_bytes = true;
  jobs().update_queue(record);
  store->commit();
  jobs().update_queue({.id = record.id, .name = "mail", .settings = "undone"});
  restart();
  EXPECT_EQ(jobs().queues().at(1), record);
}

TEST_P(StoreContract, CountingBytesThatStartsLateIsExactOnceTheQueueHasBeenEmpty) {
  add(std::string(100, 'x'));
  jobs().update_queue({.id = queue, .name = "work", .counts_bytes = true});
  add("12345");
  settle(claim(1));
  EXPECT_LE(jobs().payload_bytes(queue), 5);
  drain();
  add("123");
  EXPECT_EQ(jobs().payload_bytes(queue), 3);
}

TEST_P(StoreContract, NamespacesKeepTheirIds) {
  const NamespaceId team = store->create_namespace("team");
  EXPECT_EQ(store->create_namespace("team"), team);
  EXPECT_EQ(store->create_namespace("/"), kDefaultNamespace);
  store->commit();
  store->create_namespace("undone");
  restart();
  EXPECT_THAT(store->namespaces(), ElementsAre(Namespace{0, "/"}, Namespace{team, "team"}));
}

TEST_P(StoreContract, NamespacesHaveTheirOwnQueuesDefinitionsAndIds) {
  const NamespaceId team = store->create_namespace("team");
  const QueueId theirs = jobs().create_queue({.name = "work", .namespace_id = team});
  jobs().define(std::vector<Definition>{{"a", "theirs", team}, {"a", "ours"}, {"b", "ours"}});
  jobs().define(std::vector<Definition>{{"b", "", team}});
  jobs().remember("theirs", now + 1h, team);
  jobs().remember("both", now + 1s, team);
  jobs().remember("both", now + 1h);
  add("ours");
  store->commit();
  restart();
  now += 1s;
  tidy();
  EXPECT_EQ(jobs().queues().at(1).namespace_id, team);
  EXPECT_EQ(jobs().size(theirs), 0);
  EXPECT_THAT(jobs().definitions(), ElementsAre(Definition{"a", "ours"}, Definition{"b", "ours"},
                                                Definition{"a", "theirs", team}));
  EXPECT_TRUE(jobs().remembers("theirs", now, team));
  EXPECT_FALSE(jobs().remembers("theirs", now));
  EXPECT_FALSE(jobs().remembers("both", now, team));
  EXPECT_TRUE(jobs().remembers("both", now));
}

TEST_P(StoreContract, ASharedMessageTakesRoomOnceAndUntilItsLastJobIsGone) {
  // The store holds one such message, but not two.
  const std::string payload(8 * core::kMiB, 's');
  const std::vector<QueueId> queues = create_queues(5);
  add_shared(payload, queues);
  store->commit();
  EXPECT_TRUE(store->has_room(core::kMiB));

  jobs().drop_queue(queues[0]);
  EXPECT_EQ(jobs().purge(queues[1], jobs().mark(), 9), 1);
  EXPECT_EQ(jobs().move(queues[2], jobs().mark(), 9, queue, now), 1);
  for (const QueueId each : {queues[3], queues[4]}) {
    const Job job = jobs().claim(each, kAll, now).jobs.at(0);
    EXPECT_TRUE(job.message.payload == payload);
    jobs().settle(std::array{Settlement{each, job.id}}, now);
  }
  tidy();
  settle(claim());
  restart();
  EXPECT_FALSE(store->has_room(payload.size()));
  EXPECT_TRUE(peek() == Strings{payload});
  EXPECT_EQ(drain(), 1);
  tidy();
  EXPECT_TRUE(store->has_room(payload.size()));
}

TEST_P(StoreContract, AnyThreadMayCall) {
  add("first");
  std::thread([&] {
    add("second");
    store->commit();
    add("third");
  }).join();
  EXPECT_EQ(drain(), 3);
}

TEST_P(StoreContract, BehavesAsTheModelDoes) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    SCOPED_TRACE(seed);
    for (const QueueRecord& record : jobs().queues()) jobs().drop_queue(record.id);
    ModelDriver driver(seed);
    for (int group = 0; group < 100 && !HasFailure(); ++group) {
      driver.change(*store);
      if (group % 9 == 8) {
        group % 2 == 0 ? restart() : store->rollback();
        driver.undo(/*reopened=*/group % 2 == 0 && GetParam().durable);
      } else {
        driver.commit(*store);
      }
      driver.expect_same(*store);
    }
  }
}

}  // namespace
}  // namespace holler::store
