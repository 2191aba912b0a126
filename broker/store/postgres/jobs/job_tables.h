#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker/store/job_store.h"
#include "broker/store/postgres/session.h"

namespace holler::postgres {

// The JobStore. A job is a row, and its id is its place. The tables are in job_schema.cpp.
class JobTables final : public store::JobStore {
 public:
  using Amount = store::Amount;
  using Job = store::Job;
  using QueueId = store::QueueId;
  using Time = core::Time;

  // `warn` may be empty.
  JobTables(Session& session, std::function<void(std::string_view)> warn)
      : session_(session), connection_(session.connection), warn_(std::move(warn)) {}

  std::vector<store::QueueRecord> queues() override;
  QueueId create_queue(std::string_view name, const store::Policy& policy,
                       QueueId dead_letters) override;
  void drop_queue(QueueId queue) override;
  void bind(QueueId queue, std::string_view pattern) override;
  void unbind(QueueId queue, std::string_view pattern) override;
  std::vector<store::Definition> definitions() override;
  void define(std::span<const store::Definition> definitions) override;

  void append(std::span<const store::NewJob> jobs, Time now) override;
  Claim claim(QueueId queue, Amount most, Time now) override;
  void settle(std::span<const store::Settlement> settlements, Time now) override;
  std::vector<Job> read(QueueId queue, std::span<const store::JobId> jobs) override;
  std::vector<Job> peek(QueueId queue, Amount most, Time now) override;
  store::Counts counts(QueueId queue, Time now) override;
  std::uint64_t size(QueueId queue) override { return amount_in(queue).count; }
  std::uint64_t weight(QueueId queue) override { return amount_in(queue).bytes; }
  std::optional<Time> oldest(QueueId queue) override;
  Expiry expire(QueueId queue, Time cutoff, QueueId to, std::string_view reason, Time now) override;
  std::size_t purge(QueueId queue, Mark before, std::size_t most) override;
  std::size_t move(QueueId queue, Mark before, std::size_t most, QueueId to, Time now) override;
  Mark mark() override;

  bool remembers(std::string_view id, Time now) override;
  void remember(std::string_view id, Time until) override;
  void expect_ids(std::vector<std::string> ids) { expected_ids_ = std::move(ids); }

  // About what all jobs take in the database. Cheap enough for each message.
  std::size_t bytes_used();
  // Each returns whether there is more to do.
  bool release_expired_holds();
  bool tidy(Time now);
  void before_commit() { save_ids(); }
  void end_transaction();

 private:
  void append_some(std::span<const store::NewJob> jobs, Time now);
  void settle_alike(std::span<const store::Settlement> alike, Time now);
  void end_delays(QueueId queue, Time now, std::size_t most = 0);
  void set_aside(QueueId queue, store::JobId job, std::string_view record);
  Amount amount_in(QueueId queue);
  void note_removal(QueueId from, QueueId to);
  void save_ids();

  Session& session_;
  Connection& connection_;
  std::function<void(std::string_view)> warn_;
  std::set<QueueId> keyed_;  // Removing a job from one of these may let another go.

  // These last for one transaction.
  std::unordered_map<QueueId, Amount> amounts_;
  bool amounts_had_turn_ = false;
  std::optional<std::size_t> bytes_used_;
  std::vector<std::string> expected_ids_;
  std::map<std::string, Time, std::less<>> known_ids_;  // Until when each is remembered.
  std::map<std::string, Time, std::less<>> unsaved_ids_;
};

}  // namespace holler::postgres
