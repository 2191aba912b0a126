#include "tests/store/fixture.h"

// Seeing and handling single jobs, as an operator does.
namespace holler::store {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using Action = Settlement::Action;

TEST_P(StoreContract, AJobKeepsItsLastingIdAndErrorWhereverItGoes) {
  const QueueId work = queue;
  const QueueId dead = jobs().create_queue({.name = "dead"});
  add("job", {.key = "k", .priority = 3});
  const std::vector<Job> held = claim();
  const LastingId id = held.at(0).lasting_id;
  EXPECT_EQ(jobs().find(work, id, now).value().state, JobState::kHeld);
  settle(held, {.action = Action::kRetry, .delay = 1s, .error = "first"});
  store->commit();
  restart();
  EXPECT_THAT(jobs().find(work, id, now).value(),
              testing::FieldsAre(testing::_, 1, OwnedMessage{"topic", "job"}, "", kStart, id, "k",
                                 3, now + 1s, JobState::kDelayed, "first", false));
  now += 1s;
  EXPECT_EQ(jobs().find(work, id, now).value().due, std::nullopt);
  settle(claim(), {.action = Action::kRetry});
  settle(claim(), {.action = Action::kReturn, .error = "ignored"});
  EXPECT_EQ(jobs().find(work, id, now).value().last_error, "first");

  settle(claim(), {.action = Action::kMove, .to = dead, .reason = "attempts", .error = "second"});
  EXPECT_FALSE(jobs().find(work, id, now));
  EXPECT_EQ(jobs().find(dead, id, now).value().reason, "attempts");
  jobs().move(dead, jobs().mark(), 1, work, now);
  store->commit();
  restart();
  EXPECT_FALSE(jobs().find(dead, id, now));
  EXPECT_EQ(jobs().find(work, id, now).value().last_error, "second");

  drain();
  restart();
  add("next");
  EXPECT_FALSE(jobs().find(work, id, now));
  EXPECT_NE(claim().at(0).lasting_id, id);
}

TEST_P(StoreContract, ListsEachStateInItsOrderWhateverThePageSize) {
  add("held");
  claim();
  add("low", {.key = "k"});
  add_many(2, 1, {.key = "k"});
  add("late", {.delay = 2s});
  add("high", {.priority = 1});
  add("soon, and behind", {.key = "k", .delay = 1s});
  add_many(3, 2);
  for (const std::size_t size : {1U, 2U, 100U}) {
    const auto list = [&](JobState state) {
      std::vector<Job> all;
      JobStore::Page page;
      do {
        page = jobs().list(queue, state, page.next, {size, kAll.bytes}, now);
        EXPECT_LE(page.jobs.size(), size);
        all.insert(all.end(), page.jobs.begin(), page.jobs.end());
      } while (page.next);
      EXPECT_THAT(all, testing::Each(testing::Field(&Job::state, state)));
      return payloads(all);
    };
    EXPECT_THAT(list(JobState::kReady), ElementsAre("high", "low", "xx", "xx", "xx"));
    EXPECT_THAT(list(JobState::kDelayed), ElementsAre("soon, and behind", "late"));
    EXPECT_THAT(list(JobState::kBehindKey), ElementsAre("x", "x"));
    EXPECT_THAT(list(JobState::kHeld), ElementsAre("held"));
  }
}

TEST_P(StoreContract, FindsTheJobThatAKeyWaitsFor) {
  add("other", {.key = "other"});
  add("first", {.key = "k"});
  add("second", {.key = "k", .priority = 9});
  const std::vector<Job> held = claim();
  EXPECT_EQ(jobs().first_with_key(queue, "k"), held.at(1).lasting_id);
  settle(held);
  const std::vector<Job> next = claim();
  EXPECT_EQ(jobs().first_with_key(queue, "k"), next.at(0).lasting_id);
  EXPECT_EQ(jobs().first_with_key(queue, "other"), std::nullopt);
}

TEST_P(StoreContract, AListingGoesOnAfterItsJobsHaveLeft) {
  for (const char* payload : {"1", "2", "3", "4"}) add(payload);
  const JobStore::Page page = jobs().list(queue, JobState::kReady, {}, {100, 1}, now);
  EXPECT_THAT(payloads(page.jobs), ElementsAre("1"));
  settle(claim(2));
  EXPECT_THAT(payloads(jobs().list(queue, JobState::kReady, page.next, kAll, now).jobs),
              ElementsAre("3", "4"));
}

TEST_P(StoreContract, ClaimingADelayedJobEndsItsDelay) {
  add("job", {.delay = 1h});
  const LastingId id = jobs().peek(queue, kAll, now).at(0).lasting_id;
  EXPECT_FALSE(jobs().claim_job(queue, id + 1, now));
  const Job job = jobs().claim_job(queue, id, now).value();
  EXPECT_EQ(job.attempts, 1);
  EXPECT_EQ(counts(), Counts{.held = 1});
  EXPECT_FALSE(jobs().claim_job(queue, id, now));
  settle({job}, {.action = Action::kReturn});
  EXPECT_EQ(claim().at(0).attempts, 1);
}

TEST_P(StoreContract, AJobClaimedFromBehindItsKeyGoesBackBehindIt) {
  add_many(5, 1, {.key = "k"});
  const std::vector<Job> all = jobs().peek(queue, kAll, now);
  const auto claim_at = [&](std::size_t index) {
    return jobs().claim_job(queue, all.at(index).lasting_id, now).value();
  };
  settle({claim_at(2)}, {.action = Action::kRetry});
  settle({claim_at(3)});
  const Job second = claim_at(1);
  // This hold ends with the store.
  if (!GetParam().durable) settle({second}, {.action = Action::kReturn});
  store->commit();
  restart();
  for (const std::size_t index : {0U, 1U, 2U, 4U}) {
    const std::vector<Job> held = claim();
    ASSERT_EQ(held.size(), 1);
    EXPECT_EQ(held[0].lasting_id, all[index].lasting_id);
    settle(held);
  }
  EXPECT_EQ(jobs().size(queue), 0);
}

TEST_P(StoreContract, CountsAllQueuesThatHaveJobs) {
  EXPECT_THAT(jobs().counts_of_all(now), IsEmpty());
  const std::vector<QueueId> others = create_queues(3);
  add("held");
  claim();
  now += 1s;
  add("due", {.delay = 1s});
  add("delayed", {.delay = 1h});
  add_shared("other", {others[1], others[2]});
  jobs().drop_queue(others[1]);
  store->commit();
  EXPECT_THAT(jobs().counts_of_all(now + 1s),
              ElementsAre(QueueSummary{queue, {1, 1, 1}, kStart},
                          QueueSummary{others[2], {.waiting = 1}, now}));
}

}  // namespace
}  // namespace holler::store
