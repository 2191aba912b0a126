#include "broker/store/sqlite/runs.h"

#include <sqlite3.h>

#include "broker/store/sqlite/record.h"

namespace holler::sqlite {
namespace {

using core::Time;
using store::QueueId;

std::uint64_t sum_of(std::initializer_list<std::int64_t> numbers) {
  std::string fields;
  for (const std::int64_t number : numbers) put_number(fields, static_cast<std::uint64_t>(number));
  return checksum(fields);
}

// It covers what says how the jobs are to be treated, and is wrong by the run's damage.
std::uint32_t detail_sum(const Run& run) {
  const std::uint64_t numbers =
      sum_of({run.priority, run.attempts, run.joined.time_since_epoch().count(),
              run.due.time_since_epoch().count()});
  return static_cast<std::uint32_t>(checksum(run.reason, checksum(run.key, numbers))) ^ run.damage;
}

// It covers what says which messages are the run's.
std::uint32_t extent_sum(const Run& run) {
  return static_cast<std::uint32_t>(sum_of({run.queue, run.last, run.count, run.shift}));
}

// A damaged time could be years away, and the damage would go unreported until then.
bool is_due(const Run& run, Time now) { return run.due <= now || run.damage != 0; }

}  // namespace

std::string Runs::select(std::string_view rest) {
  return "SELECT queue, last, count, state, priority, attempts, joined, due, shift, key, reason, "
         "detail_sum, extent_sum FROM runs " +
         std::string(rest);
}

Run Runs::read(const Rows& rows) const {
  Run run{.queue = rows.number(0),
          .last = rows.number(1),
          .count = rows.number(2),
          .state = static_cast<Run::State>(rows.number(3)),
          .priority = rows.number(4),
          .attempts = rows.number(5),
          .joined = rows.time(6),
          .due = rows.time(7),
          .shift = rows.number(8),
          .key = std::string(rows.bytes(9)),
          .reason = std::string(rows.bytes(10))};
  run.damage = static_cast<std::uint32_t>(rows.number(11)) ^ detail_sum(run);
  // To go on would lose jobs unnoticed, or hand out another queue's.
  if (rows.number(12) != extent_sum(run)) database_.fail(SQLITE_CORRUPT);
  return run;
}

std::optional<Run> Runs::one(Rows rows) const {
  if (!rows.next()) return std::nullopt;
  return read(rows);
}

void Runs::insert(const Run& run) {
  insert_.run(run.queue, run.last, run.count, static_cast<int>(run.state), run.priority,
              run.attempts, run.joined, run.due, run.shift, run.key, run.reason, detail_sum(run),
              extent_sum(run));
}

void Runs::count_in(const Run& run, std::int64_t jobs) {
  Catalog::Tally& tally = catalog_.change(run.queue);
  tally.jobs += jobs;
  if (run.due != Run::kNotDelayed) tally.delayed += jobs;
  if (run.state == Run::State::kHeld) tally.held += jobs;
}

std::optional<Time> Runs::next_due(QueueId queue) {
  if (catalog_.tally(queue).delayed == 0) return std::nullopt;
  Rows rows = first_due_.query(queue);
  if (!rows.next()) return std::nullopt;
  return read(rows).due;
}

void Runs::join(Run run) {
  if (!run.key.empty()) {
    if (first_of_key_.number(run.queue, run.key)) run.state = Run::State::kBehindKey;
    add_key_.run(run.queue, run.key, run.last);
  }
  put(run);
}

Run Runs::cut(const Run& run, std::int64_t first, std::int64_t count) {
  Run part = run;
  const std::int64_t after = run.last - (first + count - 1);
  if (after == 0) {
    erase_.run(run.queue, run.last);
  } else {
    part.count = after;
    shorten_.run(after, extent_sum(part), run.queue, run.last);
  }
  if (first > run.first()) {
    part.last = first - 1;
    part.count = first - run.first();
    insert(part);
  }
  part.last = run.last - after;
  part.count = count;
  count_in(part, -count);
  return part;
}

void Runs::put(const Run& run) {
  count_in(run, run.count);
  insert(run);
}

void Runs::leave(const Run& run) {
  if (run.key.empty()) return;
  if (erase_key_.run(run.queue, run.key, run.last) == 0) {
    // One of the two copies of the key is damaged. Searching is slow, but frees the true one.
    std::string other;
    for (Rows rows = erase_any_key_.query(run.queue, run.last); rows.next();) other = rows.bytes(0);
    give_turn(run.queue, other);
  }
  give_turn(run.queue, run.key);
}

void Runs::give_turn(QueueId queue, std::string_view key) {
  if (const auto place = first_of_key_.number(queue, key)) unblock_.run(queue, *place);
}

std::int64_t Runs::wake(QueueId queue, Time now, std::int64_t most) {
  if (catalog_.tally(queue).delayed == 0) return 0;
  std::vector<Run> due;
  for (Rows rows = first_due_.query(queue); std::ssize(due) < most && rows.next();) {
    Run run = read(rows);
    if (!is_due(run, now)) break;
    due.push_back(std::move(run));
  }
  for (Run& run : due) {
    catalog_.change(queue).delayed -= run.count;
    run.due = Run::kNotDelayed;
    wake_.run(detail_sum(run), queue, run.last);
  }
  return std::ssize(due);
}

void Runs::count_holds() {
  for (Rows rows = holds_.query(); rows.next();)
    catalog_.change(rows.number(0)).held = rows.number(1);
}

void Runs::end_holds() {
  if (any_held_.number()) end_holds_.run();
}

}  // namespace holler::sqlite
