#include "broker/store/sqlite/job_tables.h"

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <tuple>
#include <utility>

namespace holler::sqlite {
namespace {

using core::Duration;
using core::Time;
using store::Amount;
using store::Job;
using store::NewJob;
using store::QueueId;
using store::Settlement;
using Action = Settlement::Action;

// What "some milliseconds of work" may touch.
constexpr std::int64_t kStepRows = 1000;
constexpr std::size_t kStepBytes = 16 * core::kMiB;

constexpr std::string_view kIdsSchema = R"(
CREATE TABLE publish_ids (id BLOB PRIMARY KEY, until INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX publish_ids_by_age ON publish_ids (until);
)";

Time due_after(Duration delay, Time now) {
  if (delay <= Duration::zero()) return Run::kNotDelayed;
  return now + std::min(delay, Time::max() - now);
}

// Clang warns that GCC 12's std::stable_sort calls something deprecated.
std::vector<NewJob> grouped_by_queue(std::span<const NewJob> jobs) {
  std::vector<std::pair<QueueId, std::size_t>> order;
  order.reserve(jobs.size());
  for (const NewJob& job : jobs) order.emplace_back(job.queue, order.size());
  std::ranges::sort(order);
  std::vector<NewJob> grouped;
  grouped.reserve(jobs.size());
  for (const auto& [queue, index] : order) grouped.push_back(jobs[index]);
  return grouped;
}

bool share_a_run(const NewJob& a, const NewJob& b) {
  return a.queue == b.queue && a.priority == b.priority && a.delay == b.delay && a.key.empty() &&
         b.key.empty();
}

bool follows_alike(const Settlement& a, const Settlement& b) {
  return b.job == a.job + 1 && std::tie(a.queue, a.action, a.delay, a.to, a.reason) ==
                                   std::tie(b.queue, b.action, b.delay, b.to, b.reason);
}

// Removes and returns the first items, for as long as each belongs with the one before it.
template <class T>
std::span<const T> take_stretch(std::span<const T>& items, bool (*belongs)(const T&, const T&)) {
  std::size_t length = 1;
  while (length < items.size() && belongs(items[length - 1], items[length])) ++length;
  const std::span<const T> stretch = items.first(length);
  items = items.subspan(length);
  return stretch;
}

}  // namespace

std::string JobTables::schema() {
  return std::string(Catalog::kSchema)
      .append(Messages::kSchema)
      .append(Runs::kSchema)
      .append(kIdsSchema);
}

void JobTables::load() {
  catalog_.load();
  runs_.count_holds();
}

void JobTables::append(std::span<const NewJob> jobs, Time now) {
  if (jobs.empty()) return;
  // Copies of a message for several queues come interleaved, which would make every run short.
  std::vector<NewJob> sorted;
  if (!std::ranges::is_sorted(jobs, {}, &NewJob::queue)) {
    sorted = grouped_by_queue(jobs);
    jobs = sorted;
  }
  std::int64_t place = catalog_.take_places(std::ssize(jobs));
  messages_.add(place, jobs);
  while (!jobs.empty()) {
    const std::span<const NewJob> stretch = take_stretch(jobs, share_a_run);
    const NewJob& job = stretch.front();
    place += std::ssize(stretch);
    if (catalog_.tally(job.queue).weighed) {
      std::int64_t& weight = catalog_.change(job.queue).weight;
      for (const NewJob& each : stretch) weight += std::ssize(each.content->payload);
    }
    runs_.join({.queue = job.queue,
                .last = place - 1,
                .count = std::ssize(stretch),
                .priority = job.priority,
                .joined = now,
                .due = due_after(job.delay, now),
                .key = std::string(job.key)});
  }
}

JobTables::Claim JobTables::claim(QueueId queue, Amount most, Time now) {
  runs_.wake(queue, now, std::max(kStepRows, static_cast<std::int64_t>(most.count)));
  Claim claim;
  Budget budget(most);
  for (std::int64_t damaged = 0; !budget.spent();) {
    std::optional<Run> run = runs_.first_ready(queue);
    if (!run || damaged == kStepRows) {
      claim.next_due = run ? now : runs_.next_due(queue);
      break;
    }
    Run held = *run;
    ++held.attempts;
    held.state = Run::State::kHeld;
    held.count = messages_.read(held, budget, claim.jobs);
    if (held.count > 0) {
      held.last = runs_.cut(*run, run->first(), held.count).last;
      runs_.put(held);
    } else {
      const Run part = runs_.cut(*run, run->first(), 1);
      leave(part);
      messages_.set_aside(part, catalog_.name(queue));
      ++damaged;
    }
  }
  return claim;
}

void JobTables::settle(std::span<const Settlement> settlements, Time now) {
  // Neighbours are settled together. Only among moves does the order matter.
  const auto moves = [](const Settlement& each) { return each.action == Action::kMove; };
  std::vector<Settlement> sorted;
  sorted.reserve(settlements.size());
  std::ranges::remove_copy_if(settlements, std::back_inserter(sorted), moves);
  std::ranges::sort(sorted, {}, &Settlement::job);
  std::ranges::copy_if(settlements, std::back_inserter(sorted), moves);

  for (std::span<const Settlement> rest = sorted; !rest.empty();) {
    const std::span<const Settlement> stretch = take_stretch(rest, follows_alike);
    for (std::int64_t place = stretch.front().job; place <= stretch.back().job;) {
      const std::optional<Run> run = runs_.from(stretch.front().queue, place);
      if (!run || run->first() > place || run->state != Run::State::kHeld) {
        throw std::logic_error("a job that is not held was settled");
      }
      const std::int64_t count = std::min(run->last, stretch.back().job) - place + 1;
      apply(stretch.front(), runs_.cut(*run, place, count), now);
      place += count;
    }
  }
}

void JobTables::apply(const Settlement& settlement, Run part, Time now) {
  part.state = Run::State::kFree;
  switch (settlement.action) {
    case Action::kRemove:
      leave(part);
      messages_.erase(part);
      break;
    case Action::kRetry:
      part.due = due_after(settlement.delay, now);
      runs_.put(part);
      break;
    case Action::kReturn:
      --part.attempts;
      runs_.put(part);
      break;
    case Action::kMove:
      transfer(std::move(part), settlement.to, settlement.reason, now);
      break;
  }
}

void JobTables::leave(const Run& part) {
  runs_.leave(part);
  if (!catalog_.tally(part.queue).weighed) return;
  Catalog::Tally& tally = catalog_.change(part.queue);
  tally.weight = tally.jobs == 0 ? 0 : tally.weight - messages_.weigh(part);
}

void JobTables::transfer(Run part, QueueId to, std::string_view reason, Time now) {
  leave(part);
  if (catalog_.tally(to).weighed) catalog_.change(to).weight += messages_.weigh(part);
  const std::int64_t first = catalog_.take_places(part.count);
  runs_.join({.queue = to,
              .last = first + part.count - 1,
              .count = part.count,
              .priority = part.priority,
              .joined = now,
              .shift = first - part.first_message(),
              .key = std::move(part.key),
              .reason = std::string(reason),
              .damage = part.damage});
}

std::vector<Job> JobTables::read(QueueId queue, std::span<const store::JobId> jobs) {
  std::vector<Job> found;
  for (const store::JobId job : jobs) {
    std::optional<Run> run = runs_.from(queue, job);
    if (!run || run->first() > job) continue;
    run->last = job;
    run->count = 1;
    Budget budget({1, 1});
    messages_.read(*run, budget, found);
  }
  return found;
}

std::vector<Job> JobTables::peek(QueueId queue, Amount most, Time now) {
  runs_.wake(queue, now, kStepRows);
  std::vector<Job> jobs;
  Budget budget(most);
  const auto read = [&](Run run) {
    // A damaged job is passed over. The claim that reaches it sets it aside.
    while (run.count > 0 && !budget.spent()) run.count -= messages_.read(run, budget, jobs) + 1;
    return !budget.spent();
  };
  runs_.each(queue, Runs::View::kReady, read);
  if (!budget.spent()) runs_.each(queue, Runs::View::kNotReady, read);
  return jobs;
}

store::Counts JobTables::counts(QueueId queue, Time now) {
  runs_.wake(queue, now, kStepRows);
  const Catalog::Tally& tally = catalog_.tally(queue);
  return {.waiting = static_cast<std::uint64_t>(tally.jobs - tally.delayed - tally.held),
          .delayed = static_cast<std::uint64_t>(tally.delayed),
          .held = static_cast<std::uint64_t>(tally.held)};
}

std::optional<Time> JobTables::oldest(QueueId queue) {
  const std::optional<Run> run = runs_.from(queue, 0);
  return run ? std::optional(run->joined) : std::nullopt;
}

std::uint64_t JobTables::size(QueueId queue) {
  return static_cast<std::uint64_t>(catalog_.tally(queue).jobs);
}

JobTables::Expiry JobTables::expire(QueueId queue, Time cutoff, QueueId to, std::string_view reason,
                                    Time now) {
  Expiry expiry;
  std::optional<Run> run = runs_.unheld_from(queue, 0);
  for (std::int64_t step = 0; step < kStepRows && run && run->joined <= cutoff; ++step) {
    transfer(runs_.cut(*run, run->first(), run->count), to, reason, now);
    expiry.moved += static_cast<std::size_t>(run->count);
    run = runs_.unheld_from(queue, run->last + 1);
  }
  if (run) expiry.oldest = run->joined;
  return expiry;
}

std::int64_t JobTables::discard(const Run& run, Budget& budget) {
  const Run part = runs_.cut(run, run.first(), messages_.measure(run, budget));
  leave(part);
  messages_.erase(part);
  return part.count;
}

std::size_t JobTables::purge(QueueId queue, Mark before, std::size_t most) {
  Budget budget({most, kStepBytes});
  std::int64_t purged = 0;
  for (std::int64_t step = 0, place = 0; step < kStepRows && !budget.spent(); ++step) {
    const std::optional<Run> run = runs_.unheld_from(queue, place);
    if (!run || run->last >= before) break;
    purged += discard(*run, budget);
    place = run->first();
  }
  return static_cast<std::size_t>(purged);
}

std::size_t JobTables::move(QueueId queue, Mark before, std::size_t most, QueueId to, Time now) {
  std::size_t moved = 0;
  for (std::int64_t step = 0, place = 0; step < kStepRows && moved < most; ++step) {
    const std::optional<Run> run = runs_.unheld_from(queue, place);
    if (!run || run->last >= before) break;
    const std::size_t count = std::min(static_cast<std::size_t>(run->count), most - moved);
    transfer(runs_.cut(*run, run->first(), static_cast<std::int64_t>(count)), to, {}, now);
    moved += count;
    place = run->first();
  }
  return moved;
}

bool JobTables::clear_dropped_queues() {
  Budget budget({4 * kStepRows, kStepBytes});
  for (std::int64_t step = 0; step < kStepRows && !budget.spent(); ++step) {
    const std::optional<QueueId> queue = catalog_.any_dropped();
    if (!queue) return false;
    if (const std::optional<Run> run = runs_.from(*queue, 0)) {
      discard(*run, budget);
    } else {
      catalog_.erase(*queue);
    }
  }
  return true;
}

bool JobTables::tidy(Time now) {
  const bool more_dropped = clear_dropped_queues();
  const bool more_ids = any_old_id_.number(now) && forget_.run(now, kStepRows) == kStepRows;
  std::int64_t wakes_left = kStepRows;
  for (const QueueId queue : catalog_.with_delayed_jobs()) {
    wakes_left -= runs_.wake(queue, now, wakes_left);
  }
  return more_dropped || more_ids || wakes_left == 0;
}

}  // namespace holler::sqlite
