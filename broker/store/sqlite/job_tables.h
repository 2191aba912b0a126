#pragma once

#include <string>

#include "broker/queue/job_store.h"
#include "broker/store/sqlite/catalog.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/messages.h"
#include "broker/store/sqlite/quarantine.h"
#include "broker/store/sqlite/runs.h"

namespace holler::sqlite {

class JobTables final : public queue::JobStore {
 public:
  static std::string schema();

  JobTables(Database& database, Quarantine& quarantine)
      : database_(database), messages_(database, quarantine) {}

  // Reads the counts and ends every hold. Called first, and after each rollback.
  void load();
  // Before the first load().
  void end_holds() { runs_.end_holds(); }
  void before_commit() { catalog_.save(); }
  bool tidy(queue::Time now);

  std::vector<queue::QueueRecord> queues() override { return catalog_.records(); }
  queue::QueueId create_queue(std::string_view name, const queue::Policy& policy,
                              queue::QueueId dead_letters) override {
    return catalog_.create(name, policy, dead_letters);
  }
  void drop_queue(queue::QueueId queue) override { catalog_.drop(queue); }
  void bind(queue::QueueId queue, std::string_view pattern) override {
    catalog_.bind(queue, pattern);
  }
  void unbind(queue::QueueId queue, std::string_view pattern) override {
    catalog_.unbind(queue, pattern);
  }

  std::vector<queue::Definition> definitions() override { return catalog_.definitions(); }
  void define(std::span<const queue::Definition> definitions) override {
    catalog_.define(definitions);
  }

  void append(std::span<const queue::NewJob> jobs, queue::Time now) override;
  Claim claim(queue::QueueId queue, queue::Amount most, queue::Time now) override;
  void settle(std::span<const queue::Settlement> settlements, queue::Time now) override;

  std::vector<queue::Job> read(queue::QueueId queue, std::span<const queue::JobId> jobs) override;
  std::vector<queue::Job> peek(queue::QueueId queue, queue::Amount most, queue::Time now) override;
  queue::Counts counts(queue::QueueId queue, queue::Time now) override;
  std::optional<queue::Time> oldest(queue::QueueId queue) override;
  std::uint64_t size(queue::QueueId queue) override;
  std::uint64_t weight(queue::QueueId queue) override {
    return static_cast<std::uint64_t>(catalog_.tally(queue).weight);
  }

  Expiry expire(queue::QueueId queue, queue::Time cutoff, queue::QueueId to,
                std::string_view reason, queue::Time now) override;
  std::size_t purge(queue::QueueId queue, Mark before, std::size_t most) override;
  std::size_t move(queue::QueueId queue, Mark before, std::size_t most, queue::QueueId to,
                   queue::Time now) override;
  Mark mark() override { return catalog_.next_place(); }

  bool remembers(std::string_view id, queue::Time now) override {
    return remembers_.number(id, now).has_value();
  }
  void remember(std::string_view id, queue::Time until) override { remember_.run(id, until); }

 private:
  void apply(const queue::Settlement& settlement, Run part, queue::Time now);
  // Deletes as much of the run as the budget covers, and returns how many jobs that is.
  std::int64_t discard(const Run& run, Budget& budget);
  // `part` has been cut from its queue.
  void transfer(Run part, queue::QueueId to, std::string_view reason, queue::Time now);
  // For a part that has been cut from its queue, while its messages are still there.
  void leave(const Run& part);
  bool clear_dropped_queues();

  Database& database_;
  Catalog catalog_{database_};
  Runs runs_{database_, catalog_};
  Messages messages_;

  Statement remembers_{database_, "SELECT 1 FROM publish_ids WHERE id = ? AND until > ?"};
  Statement remember_{database_, "INSERT OR REPLACE INTO publish_ids VALUES (?, ?)"};
  Statement any_old_id_{database_, "SELECT 1 FROM publish_ids WHERE until <= ?"};
  Statement forget_{database_,
                    "DELETE FROM publish_ids WHERE id IN "
                    "(SELECT id FROM publish_ids WHERE until <= ? LIMIT ?)"};
};

}  // namespace holler::sqlite
