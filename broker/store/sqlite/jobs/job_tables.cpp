#include "broker/store/sqlite/jobs/job_tables.h"

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>

#include "broker/store/damage.h"
#include "broker/store/grouping.h"

namespace holler::sqlite {
namespace {

using core::Duration;
using core::Time;
using store::Amount;
using store::Budget;
using store::Job;
using store::NewJob;
using store::QueueId;
using store::Settlement;
using Action = Settlement::Action;

// The limits of one step, which JobStore calls "some milliseconds of work".
constexpr std::int64_t kStepRows = 1000;
constexpr std::size_t kStepBytes = 16 * core::kMiB;

Time due_after(Duration delay, Time now) {
  if (delay <= Duration::zero()) return JobRange::kNotDelayed;
  return now + std::min(delay, Time::max() - now);
}

// Not std::stable_sort, because Clang warns that GCC 12's calls something deprecated.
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

bool share_a_range(const NewJob& a, const NewJob& b) {
  return a.queue == b.queue && a.priority == b.priority && a.delay == b.delay && a.key == b.key &&
         a.attempts == b.attempts;
}

bool settle_together(const Settlement& a, const Settlement& b) {
  return b.job == a.job + 1 && std::tie(a.queue, a.action, a.delay, a.to, a.reason, a.error) ==
                                   std::tie(b.queue, b.action, b.delay, b.to, b.reason, b.error);
}

// Any job may come to have a range of its own. Its key is then in two tables.
std::int64_t row_bytes(const JobRange& range) {
  return range.count * (kRowBytes + 2 * std::ssize(range.key) + std::ssize(range.error));
}

// The range as a claim leaves it.
JobRange as_held(JobRange range) {
  ++range.attempts;
  range.state = JobRange::State::kHeld;
  range.due = JobRange::kNotDelayed;
  return range;
}

}  // namespace

QueueId JobTables::create_queue(const store::QueueRecord& queue) {
  const QueueId id = catalog_.create(queue);
  counters_.add_queue(id, queue.namespace_id, queue.counts_bytes);
  return id;
}

void JobTables::update_queue(const store::QueueRecord& queue) {
  catalog_.update(queue);
  counters_.set_counts_bytes(queue.id, queue.counts_bytes);
}

void JobTables::drop_queue(QueueId queue) {
  catalog_.drop(queue);
  counters_.drop_queue(queue);
}

void JobTables::append(std::span<const NewJob> jobs, Time now) {
  if (jobs.empty()) return;
  JobMessages::Sharing sharing = JobMessages::find_shared(jobs);
  // Copies of a message for several queues come interleaved, which would make every range short.
  std::vector<NewJob> sorted;
  if (!std::ranges::is_sorted(jobs, {}, &NewJob::queue)) {
    sorted = grouped_by_queue(jobs);
    jobs = sorted;
  }
  std::int64_t position = counters_.take_positions(std::ssize(jobs));
  messages_.add(position, jobs, std::move(sharing));
  while (!jobs.empty()) {
    const std::span<const NewJob> group = store::take_group(jobs, share_a_range);
    const NewJob& job = group.front();
    position += std::ssize(group);
    const JobRange range{.queue = job.queue,
                         .last = position - 1,
                         .count = std::ssize(group),
                         .priority = job.priority,
                         .attempts = job.attempts,
                         .joined = now,
                         .due = due_after(job.delay, now),
                         .key = std::string(job.key)};
    ranges_.add(range);
    if (is_counted(job.queue)) {
      sizes_.add(counters_.namespace_of(job.queue),
                 row_bytes(range) + messages_.stored_bytes(range));
    }
    if (!counters_.counts_bytes(job.queue)) continue;
    std::int64_t bytes = 0;
    for (const NewJob& each : group) bytes += std::ssize(each.message->payload);
    counters_.add_payload_bytes(job.queue, bytes);
  }
}

JobTables::Claim JobTables::claim(QueueId queue, Amount most, Time now) {
  ranges_.wake(queue, now, std::max(kStepRows, static_cast<std::int64_t>(most.count)));
  Claim claim;
  Budget budget(most);
  for (std::int64_t damaged = 0; !budget.spent();) {
    const std::optional<JobRange> range = ranges_.first_ready(queue);
    if (!range || damaged == kStepRows) {
      claim.next_due = range ? now : ranges_.next_due(queue);
      break;
    }
    if (const std::int64_t count = messages_.read(as_held(*range), budget, claim.jobs)) {
      ranges_.put(as_held(ranges_.cut(*range, range->first(), count)));
    } else {
      set_aside_first(*range);
      ++damaged;
    }
  }
  return claim;
}

std::optional<Job> JobTables::claim_job(QueueId queue, store::LastingId job, Time) {
  const std::optional<JobRange> range = ranges_.containing(queue, job);
  if (!range || range->state == JobRange::State::kHeld) return std::nullopt;
  std::optional<Job> found = read_one(as_held(*range), job + range->shift);
  if (found) ranges_.put(as_held(ranges_.cut(*range, found->id, 1)));
  return found;
}

void JobTables::set_aside_first(const JobRange& range) {
  const JobRange part = ranges_.cut(range, range.first(), 1);
  const std::string record = messages_.raw_record(part.first_id());
  remove_from_queue(part);
  // Erase it first, so that on a full disk the copy can take the same pages.
  erase_messages(part);
  quarantine_.set_aside(store::describe_job(part.last, catalog_.name(part.queue)), record);
}

void JobTables::settle(std::span<const Settlement> settlements, Time now) {
  const std::vector<Settlement> sorted = store::sort_settlements(settlements, &Settlement::job);
  for (std::span<const Settlement> rest = sorted; !rest.empty();) {
    const std::span<const Settlement> group = store::take_group(rest, settle_together);
    for (std::int64_t position = group.front().job; position <= group.back().job;) {
      const std::optional<JobRange> range = ranges_.from(group.front().queue, position);
      if (!range || range->first() > position || range->state != JobRange::State::kHeld) {
        throw std::logic_error("a job that is not held was settled");
      }
      const std::int64_t count = std::min(range->last, group.back().job) - position + 1;
      apply(group.front(), ranges_.cut(*range, position, count), now);
      position += count;
    }
  }
}

void JobTables::apply(const Settlement& settlement, JobRange part, Time now) {
  if (!settlement.error.empty() && settlement.action != Action::kReturn) {
    if (is_counted(part.queue)) {
      sizes_.add(counters_.namespace_of(part.queue),
                 part.count * (std::ssize(settlement.error) - std::ssize(part.error)));
    }
    part.error = settlement.error;
  }
  switch (settlement.action) {
    case Action::kRemove:
      remove_from_queue(part);
      erase_messages(part);
      break;
    case Action::kRetry:
      part.due = due_after(settlement.delay, now);
      ranges_.release(std::move(part));
      break;
    case Action::kReturn:
      --part.attempts;
      ranges_.release(std::move(part));
      break;
    case Action::kMove:
      transfer(std::move(part), settlement.to, settlement.reason, now);
      break;
  }
}

void JobTables::remove_from_queue(const JobRange& part) {
  ranges_.remove(part);
  if (!counters_.counts_bytes(part.queue)) return;
  // An empty queue has no bytes, which saves reading the messages.
  counters_.add_payload_bytes(part.queue,
                              size(part.queue) == 0 ? 0 : -messages_.payload_bytes(part));
}

void JobTables::erase_messages(const JobRange& part) {
  if (is_counted(part.queue)) {
    sizes_.add(counters_.namespace_of(part.queue),
               -row_bytes(part) - messages_.bytes_freed_by(part));
  }
  messages_.erase(part);
}

std::int64_t JobTables::measure(store::NamespaceId namespace_id) {
  std::int64_t bytes = 0;
  for (const QueueId queue : counters_.queues_in(namespace_id)) {
    for (auto range = ranges_.from(queue, 0); range; range = ranges_.from(queue, range->last + 1)) {
      bytes += row_bytes(*range) + messages_.stored_bytes(*range);
    }
  }
  return bytes;
}

void JobTables::transfer(JobRange part, QueueId to, std::string_view reason, Time now) {
  remove_from_queue(part);
  const std::int64_t first = counters_.take_positions(part.count);
  ranges_.add({.queue = to,
               .last = first + part.count - 1,
               .count = part.count,
               .priority = part.priority,
               .joined = now,
               .shift = first - part.first_id(),
               .key = std::move(part.key),
               .reason = std::string(reason),
               .error = std::move(part.error),
               .damage = part.damage});
  if (counters_.counts_bytes(to)) counters_.add_payload_bytes(to, messages_.payload_bytes(part));
}

std::optional<Job> JobTables::read_one(const JobRange& range, std::int64_t position) {
  std::vector<Job> jobs;
  Budget budget({1, 1});
  if (messages_.read(range.slice(position, 1), budget, jobs) == 0) return std::nullopt;
  return std::move(jobs.front());
}

std::vector<Job> JobTables::read(QueueId queue, std::span<const store::JobId> jobs) {
  std::vector<Job> found;
  for (const store::JobId position : jobs) {
    const std::optional<JobRange> range = ranges_.from(queue, position);
    if (!range || range->first() > position) continue;
    if (auto job = read_one(*range, position)) found.push_back(std::move(*job));
  }
  return found;
}

std::vector<Job> JobTables::peek(QueueId queue, Amount most, Time now) {
  ranges_.wake(queue, now, kStepRows);
  std::vector<Job> jobs;
  Budget budget(most);
  const auto read = [&](JobRange range) {
    // A damaged job is skipped. The claim that reaches it sets it aside.
    while (range.count > 0 && !budget.spent()) {
      range.count -= messages_.read(range, budget, jobs) + 1;
    }
    return !budget.spent();
  };
  ranges_.each(queue, store::JobState::kReady, std::nullopt, read);
  if (!budget.spent()) ranges_.each_not_ready(queue, read);
  return jobs;
}

std::optional<Job> JobTables::find(QueueId queue, store::LastingId job, Time now) {
  ranges_.wake(queue, now, kStepRows);
  const std::optional<JobRange> range = ranges_.containing(queue, job);
  return range ? read_one(*range, job + range->shift) : std::nullopt;
}

std::optional<store::LastingId> JobTables::first_with_key(QueueId queue, std::string_view key) {
  const std::optional<JobRange> range = ranges_.first_with_key(queue, key);
  return range ? std::optional(range->first_id()) : std::nullopt;
}

JobTables::Page JobTables::list(QueueId queue, store::JobState state, std::optional<Cursor> from,
                                Amount most, Time now) {
  ranges_.wake(queue, now, kStepRows);
  Page page;
  Budget budget(most);
  ranges_.each(queue, state, from, [&](JobRange range) {
    while (range.count > 0 && !budget.spent()) {
      const std::int64_t count = messages_.read(range, budget, page.jobs);
      if (count == 0) budget.spend(0);  // Skipping a damaged job is work too.
      range.count -= std::max<std::int64_t>(count, 1);
    }
    if (range.count > 0) page.next = JobRanges::cursor_at(range, state);
    return !page.next;
  });
  return page;
}

store::Counts JobTables::counts(QueueId queue, Time now) {
  if (counters_.wake_time(queue) <= now) ranges_.wake(queue, now, kStepRows);
  const QueueCounts& counts = counters_.counts(queue);
  return {.waiting = static_cast<std::uint64_t>(counts.jobs - counts.delayed - counts.held),
          .delayed = static_cast<std::uint64_t>(counts.delayed),
          .held = static_cast<std::uint64_t>(counts.held)};
}

std::vector<store::QueueSummary> JobTables::counts_of_all(Time now) {
  std::vector<store::QueueSummary> all;
  for (auto oldest = ranges_.first_of_next_queue(0); oldest;
       oldest = ranges_.first_of_next_queue(oldest->queue)) {
    if (counters_.is_dropped(oldest->queue)) continue;
    all.push_back({oldest->queue, counts(oldest->queue, now), oldest->joined});
  }
  return all;
}

std::optional<Time> JobTables::oldest(QueueId queue) {
  const std::optional<JobRange> range = ranges_.from(queue, 0);
  return range ? std::optional(range->joined) : std::nullopt;
}

JobTables::Expiry JobTables::expire(QueueId queue, Time cutoff, QueueId to, std::string_view reason,
                                    Time now) {
  Expiry expiry;
  std::optional<JobRange> range = ranges_.unheld_from(queue, 0);
  for (std::int64_t step = 0; step < kStepRows && range && range->joined <= cutoff; ++step) {
    transfer(ranges_.cut(*range, range->first(), range->count), to, reason, now);
    expiry.moved += static_cast<std::size_t>(range->count);
    range = ranges_.unheld_from(queue, range->last + 1);
  }
  if (range) expiry.oldest = range->joined;
  return expiry;
}

std::int64_t JobTables::discard(const JobRange& range, Budget& budget) {
  const JobRange part = ranges_.cut(range, range.first(), messages_.measure(range, budget));
  remove_from_queue(part);
  erase_messages(part);
  return part.count;
}

std::size_t JobTables::purge(QueueId queue, Mark before, std::size_t most) {
  Budget budget({most, kStepBytes});
  std::int64_t purged = 0;
  for (std::int64_t step = 0, position = 0; step < kStepRows && !budget.spent(); ++step) {
    const std::optional<JobRange> range = ranges_.unheld_from(queue, position);
    if (!range || range->last >= before) break;
    purged += discard(*range, budget);
    position = range->first();
  }
  return static_cast<std::size_t>(purged);
}

std::size_t JobTables::move(QueueId queue, Mark before, std::size_t most, QueueId to, Time now) {
  std::size_t moved = 0;
  for (std::int64_t step = 0, position = 0; step < kStepRows && moved < most; ++step) {
    const std::optional<JobRange> range = ranges_.unheld_from(queue, position);
    if (!range || range->last >= before) break;
    const std::size_t count = std::min(static_cast<std::size_t>(range->count), most - moved);
    transfer(ranges_.cut(*range, range->first(), static_cast<std::int64_t>(count)), to, {}, now);
    moved += count;
    position = range->first();
  }
  return moved;
}

bool JobTables::clear_dropped_queues() {
  Budget budget({4 * kStepRows, kStepBytes});
  for (std::int64_t step = 0; step < kStepRows && !budget.spent(); ++step) {
    const std::optional<QueueId> queue = catalog_.any_dropped();
    if (!queue) return false;
    if (const std::optional<JobRange> range = ranges_.from(*queue, 0)) {
      discard(*range, budget);
    } else {
      catalog_.erase(*queue);
      counters_.erase_queue(*queue);
    }
  }
  return true;
}

bool JobTables::wake_due_queues(Time now) {
  for (std::int64_t left = kStepRows; left > 0;) {
    const std::optional<QueueId> queue = counters_.first_to_wake(now);
    if (!queue) return false;
    left -= std::max<std::int64_t>(1, ranges_.wake(*queue, now, left));
  }
  return true;
}

bool JobTables::tidy(Time now) {
  const bool more_dropped = clear_dropped_queues();
  return wake_due_queues(now) || more_dropped;
}

void JobTables::export_jobs(const store::QueueRecord& queue, store::ExportTarget& sink) {
  for (auto range = ranges_.from(queue.id, 0); range;
       range = ranges_.from(queue.id, range->last + 1)) {
    while (range->count > 0) {
      Budget budget({kStepRows, 4 * core::kMiB});
      std::vector<Job> jobs;
      if (messages_.read(*range, budget, jobs) == 0) {
        sink.add_damaged(store::describe_job(range->first(), queue.name),
                         messages_.raw_record(range->first_id()));
        --range->count;
      }
      range->count -= std::ssize(jobs);
      for (Job& job : jobs) {
        const std::int64_t shared = messages_.shared_message_of(job.lasting_id).value_or(0);
        sink.add_job({queue.id, std::move(job), shared});
      }
    }
  }
}

}  // namespace holler::sqlite
