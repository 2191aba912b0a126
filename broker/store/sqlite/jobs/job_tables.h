#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "broker/store/export_target.h"
#include "broker/store/job_store.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/jobs/catalog_tables.h"
#include "broker/store/sqlite/jobs/job_messages.h"
#include "broker/store/sqlite/jobs/job_ranges.h"
#include "broker/store/sqlite/jobs/publish_ids.h"
#include "broker/store/sqlite/jobs/queue_counters.h"
#include "broker/store/sqlite/namespace_sizes.h"
#include "broker/store/sqlite/quarantine.h"

namespace holler::sqlite {

// The JobStore of SQLite. It carries out each operation on the ranges, messages and counters that
// it owns, in the database's current transaction. What it is given must outlive it.
class JobTables final : public store::JobStore {
 public:
  JobTables(Database& database, Quarantine& quarantine, PublishIds& ids, NamespaceSizes& sizes)
      : database_(database), quarantine_(quarantine), ids_(ids), sizes_(sizes) {}

  // Called once, before the first load().
  void end_holds() { ranges_.end_holds(); }
  // Called first, and after each rollback.
  void load() { counters_.load(); }
  void before_commit() { counters_.save(); }
  // No later job gets a LastingId below `next`, which must be above mark().
  void skip_ids_to(store::LastingId next) { counters_.take_positions(next - mark()); }
  // Returns whether there is more to do.
  bool tidy(core::Time now);
  // What the namespace's jobs take. It visits all of their rows.
  std::int64_t measure(store::NamespaceId namespace_id);
  void export_jobs(const store::QueueRecord& queue, store::ExportTarget& sink);

  std::vector<store::QueueRecord> queues() override { return catalog_.records(); }
  store::QueueId create_queue(const store::QueueRecord& queue) override;
  void update_queue(const store::QueueRecord& queue) override;
  void drop_queue(store::QueueId queue) override;
  void bind(store::QueueId queue, std::string_view pattern) override {
    catalog_.bind(queue, pattern);
  }
  void unbind(store::QueueId queue, std::string_view pattern) override {
    catalog_.unbind(queue, pattern);
  }

  std::vector<store::Definition> definitions() override { return catalog_.definitions(); }
  void define(std::span<const store::Definition> definitions) override {
    catalog_.define(definitions);
  }

  void append(std::span<const store::NewJob> jobs, core::Time now) override;
  Claim claim(store::QueueId queue, store::Amount most, core::Time now) override;
  std::optional<store::Job> claim_job(store::QueueId queue, store::LastingId job,
                                      core::Time now) override;
  void settle(std::span<const store::Settlement> settlements, core::Time now) override;

  std::vector<store::Job> read(store::QueueId queue, std::span<const store::JobId> jobs) override;
  std::vector<store::Job> peek(store::QueueId queue, store::Amount most, core::Time now) override;
  std::optional<store::Job> find(store::QueueId queue, store::LastingId job,
                                 core::Time now) override;
  std::optional<store::LastingId> first_with_key(store::QueueId queue,
                                                 std::string_view key) override;
  Page list(store::QueueId queue, store::JobState state, std::optional<Cursor> from,
            store::Amount most, core::Time now) override;

  store::Counts counts(store::QueueId queue, core::Time now) override;
  std::vector<store::QueueSummary> counts_of_all(core::Time now) override;
  std::optional<core::Time> oldest(store::QueueId queue) override;
  std::uint64_t size(store::QueueId queue) override {
    return static_cast<std::uint64_t>(counters_.counts(queue).jobs);
  }
  std::uint64_t payload_bytes(store::QueueId queue) override {
    return static_cast<std::uint64_t>(counters_.payload_bytes(queue));
  }

  Expiry expire(store::QueueId queue, core::Time cutoff, store::QueueId to, std::string_view reason,
                core::Time now) override;
  std::size_t purge(store::QueueId queue, Mark before, std::size_t most) override;
  std::size_t move(store::QueueId queue, Mark before, std::size_t most, store::QueueId to,
                   core::Time now) override;
  Mark mark() override { return counters_.next_position(); }

  bool remembers(std::string_view id, core::Time now, store::NamespaceId namespace_id) override {
    return ids_.contains(namespace_id, id, now);
  }
  void remember(std::string_view id, core::Time until, store::NamespaceId namespace_id) override {
    ids_.add(namespace_id, id, until);
  }

 private:
  // Empty if the job is damaged.
  std::optional<store::Job> read_one(const JobRange& range, std::int64_t position);
  // Deletes as much of the range as the budget covers, and returns how many jobs that is.
  std::int64_t discard(const JobRange& range, store::Budget& budget);
  void set_aside_first(const JobRange& range);
  bool clear_dropped_queues();
  bool wake_due_queues(core::Time now);

  // Each of these takes jobs that have been cut from their range.
  void apply(const store::Settlement& settlement, JobRange part, core::Time now);
  void transfer(JobRange part, store::QueueId to, std::string_view reason, core::Time now);
  // Their messages must still be there, for their bytes to be counted.
  void remove_from_queue(const JobRange& part);
  void erase_messages(const JobRange& part);
  bool is_counted(store::QueueId queue) const {
    return !sizes_.empty() && sizes_.is_counted(counters_.namespace_of(queue));
  }

  Database& database_;
  Quarantine& quarantine_;
  PublishIds& ids_;
  NamespaceSizes& sizes_;
  CatalogTables catalog_{database_};
  QueueCounters counters_{database_};
  JobRanges ranges_{database_, counters_};
  JobMessages messages_{database_};
};

}  // namespace holler::sqlite
