#include "broker/store/sqlite/jobs/job_ranges.h"

#include <sqlite3.h>

#include <utility>
#include <vector>

#include "broker/store/record.h"

namespace holler::sqlite {
namespace {

using core::Time;
using store::JobState;
using store::QueueId;

std::uint64_t checksum_of(std::initializer_list<std::int64_t> numbers) {
  std::string fields;
  for (const std::int64_t each : numbers) {
    store::put_number(fields, static_cast<std::uint64_t>(each));
  }
  return store::checksum(fields);
}

// The checksum of the fields that say how the jobs are to be treated, XOR the range's damage.
std::uint32_t detail_sum(const JobRange& range) {
  std::uint64_t sum =
      checksum_of({range.priority, range.attempts, range.joined.time_since_epoch().count(),
                   range.due.time_since_epoch().count()});
  sum = store::checksum(range.reason, store::checksum(range.key, sum));
  // Rows from before format 3 have no error, and must keep their checksums.
  if (!range.error.empty()) sum = store::checksum(range.error, sum);
  return static_cast<std::uint32_t>(sum) ^ range.damage;
}

// The checksum of the fields that say which messages belong to the range.
std::uint32_t extent_sum(const JobRange& range) {
  return static_cast<std::uint32_t>(
      checksum_of({range.queue, range.last, range.count, range.shift}));
}

// A damaged time could be years away, and the damage would go unreported until then.
Time wake_time_of(const JobRange& range) { return range.damage == 0 ? range.due : Time::min(); }

JobState state_of(const JobRange& range) {
  if (range.state == JobRange::State::kHeld) return JobState::kHeld;
  if (range.due != JobRange::kNotDelayed) return JobState::kDelayed;
  return range.state == JobRange::State::kFree ? JobState::kReady : JobState::kBehindKey;
}

}  // namespace

JobRange JobRange::slice(std::int64_t from, std::int64_t length) const {
  JobRange part = *this;
  part.last = from + length - 1;
  part.count = length;
  return part;
}

store::Job JobRange::job(std::int64_t position, core::OwnedMessage message) const {
  return {.id = position,
          .attempts = static_cast<std::uint32_t>(attempts),
          .message = std::move(message),
          .reason = reason,
          .joined = joined,
          .lasting_id = position - shift,
          .key = key,
          .priority = static_cast<std::uint8_t>(priority),
          .due = due == kNotDelayed ? std::nullopt : std::optional(due),
          .state = state_of(*this),
          .last_error = error};
}

std::string JobRanges::select(std::string_view rest) {
  return "SELECT queue, last, count, state, priority, attempts, joined, due, shift, key, reason, "
         "error, detail_sum, extent_sum FROM runs " +
         std::string(rest);
}

JobRange JobRanges::read(const Rows& rows) const {
  JobRange range{.queue = rows.number(0),
                 .last = rows.number(1),
                 .count = rows.number(2),
                 .state = static_cast<JobRange::State>(rows.number(3)),
                 .priority = rows.number(4),
                 .attempts = rows.number(5),
                 .joined = rows.time(6),
                 .due = rows.time(7),
                 .shift = rows.number(8),
                 .key = std::string(rows.bytes(9)),
                 .reason = std::string(rows.bytes(10)),
                 .error = std::string(rows.bytes(11))};
  range.damage = static_cast<std::uint32_t>(rows.number(12)) ^ detail_sum(range);
  // To go on would lose jobs unnoticed, or deliver another queue's.
  if (rows.number(13) != extent_sum(range)) database_.fail(SQLITE_CORRUPT);
  return range;
}

std::optional<JobRange> JobRanges::one(Rows rows) const {
  if (!rows.next()) return std::nullopt;
  return read(rows);
}

bool JobRanges::visit_all(Rows rows, const Visitor& visit) const {
  while (rows.next()) {
    if (!visit(read(rows))) return false;
  }
  return true;
}

std::optional<JobRange> JobRanges::containing(QueueId queue, store::LastingId job) {
  const auto has_job = [job](const std::optional<JobRange>& range) {
    return range && range->first_id() <= job && job <= range->last_id();
  };
  // A job that was never moved has its id as its position.
  if (auto range = from(queue, job); has_job(range)) return range;
  if (auto range = one(moved_from_.query(queue, job)); has_job(range)) return range;
  return std::nullopt;
}

std::optional<Time> JobRanges::next_due(QueueId queue) {
  if (counters_.counts(queue).delayed == 0) return std::nullopt;
  const std::optional<JobRange> range = one(delayed_.query(queue, Time::min()));
  return range ? std::optional(range->due) : std::nullopt;
}

store::JobStore::Cursor JobRanges::cursor_at(const JobRange& range, JobState state) {
  return {state == JobState::kReady ? range.priority : range.due.time_since_epoch().count(),
          range.first()};
}

void JobRanges::each(QueueId queue, JobState state, std::optional<store::JobStore::Cursor> from,
                     const Visitor& visit) {
  const std::int64_t position = from ? from->position : 0;
  const Visitor visit_rest = [&](const JobRange& range) {
    if (range.first() >= position) return visit(range);
    return visit(range.slice(position, range.last - position + 1));
  };
  if (state == JobState::kBehindKey || state == JobState::kHeld) {
    visit_all((state == JobState::kHeld ? held_ : blocked_).query(queue, position), visit_rest);
    return;
  }
  // These are ordered by a rank first. Finish the cursor's rank, and then take the later ones.
  const bool ready = state == JobState::kReady;
  Statement& same_rank = ready ? ready_at_priority_ : delayed_until_;
  if (from && !visit_all(same_rank.query(queue, from->rank, position), visit_rest)) return;
  const std::int64_t before_all = ready ? INT64_MAX : INT64_MIN;
  visit_all((ready ? ready_ : delayed_).query(queue, from ? from->rank : before_all), visit);
}

void JobRanges::insert(const JobRange& range) {
  insert_.run(range.queue, range.last, range.count, static_cast<int>(range.state), range.priority,
              range.attempts, range.joined, range.due, range.shift, range.key, range.reason,
              detail_sum(range), extent_sum(range), range.error);
}

void JobRanges::add_to_counts(const JobRange& range, std::int64_t jobs) {
  QueueCounts& counts = counters_.change(range.queue);
  counts.jobs += jobs;
  if (range.due != JobRange::kNotDelayed) counts.delayed += jobs;
  if (range.state == JobRange::State::kHeld) counts.held += jobs;
}

void JobRanges::add_key(const JobRange& range) {
  if (!range.key.empty()) add_key_.run(range.queue, range.key, range.last);
}

void JobRanges::add(const JobRange& range) {
  add_key(range);
  release(range);
}

JobRange JobRanges::cut(const JobRange& range, std::int64_t first, std::int64_t count) {
  JobRange part = range.slice(first, count);
  // Whichever piece ends where the range did keeps its rows.
  if (part.last == range.last) {
    erase_.run(range.queue, range.last);
  } else {
    const JobRange after = range.slice(part.last + 1, range.last - part.last);
    shorten_.run(after.count, extent_sum(after), range.queue, range.last);
    add_key(part);
  }
  if (first > range.first()) {
    const JobRange before = range.slice(range.first(), first - range.first());
    insert(before);
    add_key(before);
  }
  add_to_counts(part, -count);
  return part;
}

void JobRanges::put(const JobRange& range) {
  add_to_counts(range, range.count);
  insert(range);
  if (range.due != JobRange::kNotDelayed &&
      wake_time_of(range) < counters_.wake_time(range.queue)) {
    counters_.set_wake_time(range.queue, wake_time_of(range));
  }
}

void JobRanges::release(JobRange range) {
  range.state = JobRange::State::kFree;
  if (range.key.empty()) {
    put(range);
    return;
  }
  if (first_of_key_.number(range.queue, range.key).value_or(range.last) < range.last) {
    range.state = JobRange::State::kBehindKey;
  } else if (range.count > 1 && range.damage == 0) {
    // A damaged range is freed whole. None of it is delivered, and its key cannot be trusted.
    const JobRange head = range.slice(range.first(), 1);
    add_key(head);
    put(head);
    --range.count;
    range.state = JobRange::State::kBehindKey;
  }
  put(range);
}

void JobRanges::remove(const JobRange& range) {
  if (range.key.empty()) return;
  if (erase_key_.run(range.queue, range.key, range.last) == 0) {
    // One of the two copies of the key is damaged. Searching is slow, but frees the true one.
    std::string other;
    for (Rows rows = erase_any_key_.query(range.queue, range.last); rows.next();) {
      other = rows.bytes(0);
    }
    unblock_first(range.queue, other);
  }
  unblock_first(range.queue, range.key);
}

std::optional<JobRange> JobRanges::first_with_key(QueueId queue, std::string_view key) {
  const std::optional<std::int64_t> last = first_of_key_.number(queue, key);
  std::optional<JobRange> range = last ? from(queue, *last) : std::nullopt;
  return range && range->last == last ? range : std::nullopt;
}

void JobRanges::unblock_first(QueueId queue, std::string_view key) {
  const std::optional<JobRange> next = first_with_key(queue, key);
  if (next && next->state == JobRange::State::kBehindKey) {
    release(cut(*next, next->first(), next->count));
  }
}

std::int64_t JobRanges::wake(QueueId queue, Time now, std::int64_t most) {
  std::vector<JobRange> due;
  Time next = QueueCounters::kNever;
  if (counters_.counts(queue).delayed > 0) {
    visit_all(delayed_.query(queue, Time::min()), [&](const JobRange& range) {
      if (std::ssize(due) < most && wake_time_of(range) <= now) {
        due.push_back(range);
        return true;
      }
      next = wake_time_of(range);
      return false;
    });
  }
  counters_.set_wake_time(queue, next);
  for (JobRange& range : due) {
    counters_.change(queue).delayed -= range.count;
    range.due = JobRange::kNotDelayed;
    wake_.run(detail_sum(range), queue, range.last);
  }
  return std::ssize(due);
}

void JobRanges::end_holds() {
  if (any_held_.number()) end_holds_.run();
}

}  // namespace holler::sqlite
