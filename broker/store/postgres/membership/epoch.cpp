#include "broker/store/postgres/membership/epoch.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <random>

#include "broker/store/postgres/schema/schema.h"

namespace holler::postgres {
namespace {

// A broker whose mark is deleted reports a loss, so keep far more than a cluster has brokers.
constexpr int kMarksKept = 1000;

struct StoreStatus {
  std::int64_t id = 0;
  std::int64_t epoch = 0;
  std::int64_t newest_seq = 0;
  std::int64_t server_microseconds = 0;
  bool has_restarted = false;
  bool has_new_timeline = false;
  bool is_restored = false;
  bool has_unmarked_loss = false;  // The known seq is inside a jump recorded as lossless.
  bool was_emptied = false;
  bool lacks_commits = false;  // And no other broker has recorded that loss yet.
};

StoreStatus read_status(Connection& connection, const KnownStore& known) {
  const Result row = connection.query(R"(
SELECT id, epoch, newest, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint,
  server_start IS DISTINCT FROM pg_postmaster_start_time(), timeline <> server_timeline(),
  NOT written_by = store.xmin OR system_id <> server_system_id(),
  (SELECT left_at < $1 AND NOT has_lost FROM history_skips WHERE landed > $1 ORDER BY landed LIMIT 1),
  written_by IS NULL,
  (coalesce((SELECT number FROM all_last_commits() WHERE writer = $3), 0) < $4 OR
   coalesce((SELECT number FROM all_last_commits() WHERE writer = $5), 0) < $6)
    AND NOT EXISTS (SELECT FROM history_skips WHERE landed > $2 AND has_lost)
FROM store, history_state)",
                                      known.newest_seq, known.epoch, known.own_commit.writer,
                                      known.own_commit.number, known.other_commit.writer,
                                      known.other_commit.number);
  return {.id = row.number(0),
          .epoch = row.number(1),
          .newest_seq = row.number(2),
          .server_microseconds = row.number(3),
          .has_restarted = row.flag(4),
          .has_new_timeline = row.flag(5),
          .is_restored = row.flag(6),
          .has_unmarked_loss = row.flag(7),
          .was_emptied = row.flag(8),
          .lacks_commits = row.flag(9)};
}

// Why commits may be missing. Empty if nothing suggests that.
std::string_view find_loss(const StoreStatus& found, const KnownStore& known) {
  if (found.was_emptied) return "was emptied in part, and goes on with what is left";
  if (found.is_restored) return "was restored from a backup, or moved to another server";
  if (found.lacks_commits || known.newest_seq > found.newest_seq || found.has_unmarked_loss) {
    return "is older than when this broker last used it";
  }
  // Without a synchronous standby, other brokers may have confirmed more than this one has seen.
  const bool has_kept_up = known.epoch == found.epoch && known.was_synchronous;
  if (found.has_new_timeline && !has_kept_up) {
    return "is on a server that was promoted or recovered, and may be older than it was";
  }
  return {};
}

// The time in microseconds exceeds any lost seq, as no store takes a million messages a second.
std::int64_t choose_jump_target(const StoreStatus& found, const KnownStore& known) {
  const auto own = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  const std::int64_t clock = std::max(found.server_microseconds, own.time_since_epoch().count());
  const std::int64_t highest = std::max(found.newest_seq, known.newest_seq);
  if (clock > highest) return clock;
  // The clocks are behind, or once were ahead. A random step keeps two restores of a backup apart.
  constexpr std::int64_t kMinStep = std::int64_t{1} << 30;
  std::random_device source;
  return highest + std::uniform_int_distribution<std::int64_t>(kMinStep, 4 * kMinStep)(source);
}

void jump_seq(Connection& connection, std::int64_t target, bool has_lost) {
  connection.send("INSERT INTO history_skips SELECT $1, newest, $2 <> 0 FROM history_state", target,
                  has_lost);
  connection.send("UPDATE history_state SET newest = $1", target);
}

// Brokers and users remember these ids too, so they must not be reused either.
void jump_ids(Connection& connection, std::int64_t target) {
  connection.send("UPDATE catalog_version SET version = greatest(version + 1, $1)", target);
  connection.send(R"(
SELECT setval(counter, $1)
FROM unnest(ARRAY['places', 'broker_ids', 'queues_id_seq', 'namespaces_id_seq']) counter
WHERE nextval(counter) < $1)",
                  target);
}

void begin_epoch(Connection& connection, std::int64_t target) {
  connection.send(
      "UPDATE store SET epoch = $1, server_start = pg_postmaster_start_time(), "
      "timeline = server_timeline(), system_id = server_system_id(), "
      "written_by = pg_current_xact_id()::xid, epoch_start = clock_timestamp()",
      target);
}

bool is_epoch_due(const StoreStatus& found, const KnownStore& known) {
  return found.has_restarted || found.has_new_timeline || !find_loss(found, known).empty();
}

}  // namespace

KnownStore enter_epoch(Connection& connection, const KnownStore& known, const Options& options) {
  lock_schema(connection);  // Serializes brokers that join at the same time.
  StoreStatus found = read_status(connection, known);
  if (known.id != 0 && !is_epoch_due(found, known)) {
    return {found.id, found.epoch, found.newest_seq};
  }

  connection.lock_exclusive();
  found = read_status(connection, known);  // Others may have appended meanwhile.
  const std::string_view loss = find_loss(found, known);
  const std::int64_t target = choose_jump_target(found, known);
  KnownStore entered{found.id, found.epoch, found.newest_seq};
  if (options.jump_seq) {
    jump_seq(connection, target, !loss.empty());
    entered.newest_seq = target;
  }
  jump_ids(connection, target);
  connection.send(R"(
DELETE FROM last_commits WHERE ctid = ANY (ARRAY(
  SELECT locked.ctid FROM (SELECT * FROM all_last_commits() ORDER BY written DESC OFFSET $1) old,
    LATERAL (SELECT ctid FROM last_commits WHERE (writer, generation) = (old.writer, old.generation)
             FOR UPDATE SKIP LOCKED) locked)))",
                  kMarksKept);
  if (is_epoch_due(found, known)) {
    begin_epoch(connection, target);
    entered.epoch = target;
  }
  // The sessions in a dump are over, and the jobs that they held are free.
  if (found.is_restored || found.was_emptied) connection.send("DELETE FROM brokers");
  if (!loss.empty() && options.warn) {
    options.warn(
        fmt::format("the store in PostgreSQL {}; seq jumps from {} to {}, and readers get a gap",
                    loss, found.newest_seq, target));
  }
  return entered;
}

void check_epoch(Connection& connection, std::int64_t epoch) {
  connection.send("SELECT check_store($1)", epoch);
}

void mark_commit(Connection& connection, std::int64_t epoch, CommitMark mark, bool await_standbys) {
  connection.send("SELECT check_store($1), mark_commit($2, $3, $4 <> 0)", epoch, mark.writer,
                  mark.number, await_standbys);
}

}  // namespace holler::postgres
