#pragma once

#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "broker/store/job_store.h"
#include "broker/store/postgres/jobs/catalog_tables.h"
#include "broker/store/postgres/jobs/publish_ids.h"
#include "broker/store/postgres/jobs/queue_counts.h"
#include "broker/store/postgres/store_context.h"

namespace holler::postgres {

// The JobStore. It works on jobs itself, and passes calls about queues, counts and publish ids to
// the parts that it is given. A job is a row of `jobs`, and its JobId is its place: a number from
// one sequence, taken when the job joins a queue.
class JobTables final : public store::JobStore {
 public:
  using Amount = store::Amount;
  using Job = store::Job;
  using NamespaceId = store::NamespaceId;
  using QueueId = store::QueueId;
  using Time = core::Time;

  JobTables(StoreContext& context, CatalogTables& catalog, QueueCounts& counts, PublishIds& ids)
      : context_(context),
        connection_(context.connection),
        catalog_(catalog),
        counts_(counts),
        ids_(ids) {}

  std::vector<store::QueueRecord> queues() override { return catalog_.queues(); }
  QueueId create_queue(const store::QueueRecord& queue) override {
    return catalog_.create_queue(queue);
  }
  void update_queue(const store::QueueRecord& queue) override { catalog_.update_queue(queue); }
  void drop_queue(QueueId queue) override;
  void bind(QueueId queue, std::string_view pattern) override { catalog_.bind(queue, pattern); }
  void unbind(QueueId queue, std::string_view pattern) override { catalog_.unbind(queue, pattern); }
  std::vector<store::Definition> definitions() override { return catalog_.definitions(); }
  void define(std::span<const store::Definition> all) override { catalog_.define(all); }

  void append(std::span<const store::NewJob> jobs, Time now) override;
  Claim claim(QueueId queue, Amount most, Time now) override;
  std::optional<Job> claim_job(QueueId queue, store::LastingId job, Time now) override;
  void settle(std::span<const store::Settlement> settlements, Time now) override;
  Expiry expire(QueueId queue, Time cutoff, QueueId to, std::string_view reason, Time now) override;
  std::size_t purge(QueueId queue, Mark before, std::size_t most) override {
    return move(queue, before, most, 0, Time());
  }
  std::size_t move(QueueId queue, Mark before, std::size_t most, QueueId to, Time now) override;
  Mark mark() override;

  std::vector<Job> read(QueueId queue, std::span<const store::JobId> jobs) override;
  std::vector<Job> peek(QueueId queue, Amount most, Time now) override;
  std::optional<Job> find(QueueId queue, store::LastingId job, Time now) override;
  std::optional<store::LastingId> first_with_key(QueueId queue, std::string_view key) override;
  Page list(QueueId queue, store::JobState state, std::optional<Cursor> from, Amount most,
            Time now) override;
  std::optional<Time> oldest(QueueId queue) override;

  store::Counts counts(QueueId queue, Time now) override;
  std::vector<store::QueueSummary> counts_of_all(Time now) override;
  std::uint64_t size(QueueId queue) override { return counts_.amount_in(queue).count; }
  std::uint64_t payload_bytes(QueueId queue) override { return counts_.amount_in(queue).bytes; }

  bool remembers(std::string_view id, Time now, NamespaceId namespace_id) override {
    return ids_.remembers(id, now, namespace_id);
  }
  void remember(std::string_view id, Time until, NamespaceId namespace_id) override {
    ids_.remember(id, until, namespace_id);
  }

  // Each does one step of work, and returns whether there is more to do.
  bool release_expired_holds();
  bool tidy(Time now);

 private:
  // Stores as many of the jobs as fit one statement, and returns the rest.
  std::span<const store::NewJob> append_batch(std::span<const store::NewJob> jobs, Time now);
  // The job of a row that was just claimed. A damaged one is set aside instead.
  std::optional<Job> take_claimed(QueueId queue, const Row& row);
  // The settlements differ only in their jobs.
  void settle_batch(std::span<const store::Settlement> batch, Time now);
  void end_delays(QueueId queue, Time now, std::size_t at_least = 0);
  void jobs_removed(QueueId from, QueueId to);

  StoreContext& context_;
  Connection& connection_;
  CatalogTables& catalog_;
  QueueCounts& counts_;
  PublishIds& ids_;
  // Queues in which this broker has claimed a job with a key. Removing it may unblock another.
  std::set<QueueId> queues_with_keys_;
  // Queues in which it has claimed a job that was behind its key.
  std::set<QueueId> queues_claimed_out_of_order_;
};

}  // namespace holler::postgres
