#include <algorithm>
#include <list>
#include <random>
#include <set>

#include "tests/engine/engine_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using Action = Settle::Action;

constexpr std::uint32_t kAttempts = 3;
constexpr std::size_t kMax = 25;
constexpr Duration kBackoff = 200ms;
constexpr Duration kDeadline = 2s;
constexpr Duration kTtl = 6s;

struct ModelJob {
  std::string payload;
  core::MessageOptions options;
  Time joined;
  Time due;
  std::uint32_t attempts = 0;
  core::ClientId holder = 0;
  DeliveryId delivery = 0;
  Time deadline;
};

// A list of jobs, searched from the start for every question. It follows the engine's choice of
// worker, and checks that each choice is allowed and that none is overdue.
// NOLINTNEXTLINE(misc-multiple-inheritance): how GoogleTest gives a fixture parameters.
class QueueModel : public EngineFixture, public testing::WithParamInterface<int> {
 protected:
  using Jobs = std::list<ModelJob>;

  std::size_t pick(std::size_t choices) { return random() % choices; }

  ModelJob* next_job() {
    ModelJob* best = nullptr;
    std::set<std::string> keys;
    for (ModelJob& job : jobs) {
      const bool first_of_key = job.options.key.empty() || keys.insert(job.options.key).second;
      if (!first_of_key || job.holder != 0 || job.due > now) continue;
      if (best == nullptr || job.options.priority > best->options.priority) best = &job;
    }
    return best;
  }

  bool may_take(core::ClientId worker, const ModelJob& job) const {
    std::size_t held = 0;
    for (const ModelJob& other : jobs) {
      if (other.holder != worker) continue;
      if (other.attempts == kAttempts || job.attempts + 1 == kAttempts) return false;
      ++held;
    }
    return prefetch.contains(worker) && held < prefetch.at(worker);
  }

  void dead_letter(ModelJob& job, const std::string& reason) {
    dead.emplace(job.payload, reason);
    job.payload.clear();
  }

  void retry(ModelJob& job, std::optional<Duration> delay) {
    job.holder = 0;
    job.due = now + delay.value_or(kBackoff * (1 << (job.attempts - 1)));
    if (job.attempts == kAttempts) dead_letter(job, "attempts");
  }

  void publish() {
    ModelJob job{std::to_string(++published), {}, now};
    if (pick(4) == 0) job.options.delay = 100ms * pick(8);
    if (pick(2) == 0) job.options.key = std::to_string(pick(3));
    if (pick(3) == 0) job.options.priority = pick(10);
    job.due = now + job.options.delay;
    const bool fits = jobs.size() < kMax;
    if (fits) jobs.push_back(job);
    EXPECT_EQ(run(99, ToTopic{{"t", job.payload}, job.options}), fits ? "ok" : "queue-full");
  }

  void settle(core::ClientId worker) {
    std::vector<ModelJob*> held;
    for (ModelJob& job : jobs) {
      if (job.holder == worker) held.push_back(&job);
    }
    if (held.empty()) {
      EXPECT_EQ(run(worker, SettleOne{last_delivery}), "no-job");
      return;
    }
    ModelJob& job = *held[pick(held.size())];
    constexpr std::array kChoices = {Action::kAck,   Action::kAck,        Action::kRetry,
                                     Action::kRetry, Action::kDeadLetter, Action::kTouch,
                                     Action::kReturn};
    SettleOne command{job.delivery, kChoices[pick(kChoices.size())]};
    if (command.action == Action::kRetry && pick(2) == 0) command.delay = 100ms * pick(3);
    if (command.action == Action::kAck) job.payload.clear();
    if (command.action == Action::kRetry) retry(job, command.delay);
    if (command.action == Action::kDeadLetter) dead_letter(job, "rejected");
    if (command.action == Action::kTouch) job.deadline = now + kDeadline;
    if (command.action == Action::kReturn) give_back(job);
    EXPECT_EQ(run(worker, command), "ok");
  }

  static void give_back(ModelJob& job) {
    job.holder = 0;
    --job.attempts;
  }

  void join_or_leave(core::ClientId worker) {
    if (!prefetch.contains(worker)) {
      prefetch[worker] = 1 + pick(4);
      run(worker, Consume{.name = "q", .prefetch = prefetch[worker]});
      return;
    }
    prefetch.erase(worker);
    const bool orderly = pick(2) == 0;
    for (ModelJob& job : jobs) {
      if (job.holder == worker) orderly ? give_back(job) : retry(job, 0ms);
    }
    run(worker, Leave{orderly, sent(last_delivery)});
  }

  void crash() {
    // When such a job is dead-lettered depends on the consumers; see work_queue_test.cpp.
    if (std::ranges::count(jobs, kAttempts, &ModelJob::attempts) > 0) return;
    for (ModelJob& job : jobs) job.holder = 0;
    prefetch.clear();
    crash_and_restart();
  }

  void apply_time() {
    for (ModelJob& job : jobs) {
      if (!job.payload.empty() && job.holder != 0 && job.deadline <= now) retry(job, std::nullopt);
      if (!job.payload.empty() && job.holder == 0 && job.joined + kTtl <= now) {
        dead_letter(job, "ttl");
      }
    }
    std::erase_if(jobs, [](const ModelJob& job) { return job.payload.empty(); });
  }

  void check_deliveries() {
    for (const auto& [worker, delivery] : std::exchange(deliveries, {})) {
      ModelJob* job = next_job();
      ASSERT_NE(job, nullptr);
      ASSERT_EQ(delivery.message.payload, job->payload);
      ASSERT_TRUE(may_take(worker, *job));
      ASSERT_EQ(delivery.attempt, ++job->attempts);
      ASSERT_GT(delivery.delivery, last_delivery);
      job->holder = worker;
      job->delivery = last_delivery = delivery.delivery;
      job->deadline = now + kDeadline;
      ++handed_out[delivery.attempt];
    }
  }

  void check_nothing_is_overdue() {
    const ModelJob* job = next_job();
    // A last attempt stops the busy workers, and may have been overtaken since.
    const bool may_drain = std::ranges::any_of(jobs, [](const ModelJob& other) {
      return other.holder == 0 && other.attempts + 1 == kAttempts;
    });
    for (const auto& [worker, count] : prefetch) {
      if (job == nullptr ||
          (may_drain && std::ranges::count(jobs, worker, &ModelJob::holder) > 0)) {
        continue;
      }
      ASSERT_FALSE(may_take(worker, *job)) << "job " << job->payload << " waits for nothing";
    }
    const Counts actual = counts("q");
    ASSERT_EQ(actual.waiting + actual.delayed + actual.held, jobs.size());
    ASSERT_EQ(actual.held, jobs.size() - static_cast<std::size_t>(
                                             std::ranges::count(jobs, 0U, &ModelJob::holder)));
    ASSERT_EQ(counts("q.dead").waiting, dead.size());
  }

  std::mt19937 random{static_cast<unsigned>(GetParam())};
  Jobs jobs;
  std::map<std::string, std::string> dead;
  std::map<core::ClientId, std::size_t> prefetch;
  std::map<std::uint32_t, int> handed_out;
  int published = 0;
  DeliveryId last_delivery = 0;
};

TEST_P(QueueModel, AgreesWithTheEngine) {
  run(99, WorkQueue{"q", "t", kAttempts, kMax, kBackoff, kDeadline, kTtl});
  for (int step = 0; step < 1500 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    const std::size_t choice = pick(100);
    if (choice < 30) {
      publish();
    } else if (choice < 70) {
      settle(1 + pick(3));
    } else if (choice < 80) {
      join_or_leave(1 + pick(3));
    } else if (choice < 99) {
      pass(100ms * (1 + pick(6)));
    } else {
      crash();
    }
    apply_time();
    check_deliveries();
    check_nothing_is_overdue();
  }

  EXPECT_GT(handed_out[kAttempts], 0);
  run(99, Peek{"q.dead", 1000});
  std::map<std::string, std::string> dead_letters;
  for (const Job& job : answers.at(last_command_id).results->jobs) {
    std::string_view headers = job.message.headers;
    dead_letters.emplace(job.message.payload, core::take_header(headers).value);
  }
  EXPECT_EQ(dead_letters, dead);
}

#ifndef MODEL_SEEDS
#define MODEL_SEEDS 4
#endif
INSTANTIATE_TEST_SUITE_P(Seeds, QueueModel, testing::Range(1, MODEL_SEEDS + 1));

}  // namespace
}  // namespace holler::engine
