#pragma once

#include <string>

#include "broker/store/job_store.h"
#include "broker/store/sqlite/catalog.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/messages.h"
#include "broker/store/sqlite/quarantine.h"
#include "broker/store/sqlite/runs.h"

namespace holler::sqlite {

class JobTables final : public store::JobStore {
 public:
  static std::string schema();

  JobTables(Database& database, Quarantine& quarantine)
      : database_(database), messages_(database, quarantine) {}

  // Reads the counts and ends every hold. Called first, and after each rollback.
  void load();
  // Before the first load().
  void end_holds() { runs_.end_holds(); }
  void before_commit() { catalog_.save(); }
  bool tidy(core::Time now);

  std::vector<store::QueueRecord> queues() override { return catalog_.records(); }
  store::QueueId create_queue(std::string_view name, const store::Policy& policy,
                              store::QueueId dead_letters) override {
    return catalog_.create(name, policy, dead_letters);
  }
  void drop_queue(store::QueueId queue) override { catalog_.drop(queue); }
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
  void settle(std::span<const store::Settlement> settlements, core::Time now) override;

  std::vector<store::Job> read(store::QueueId queue, std::span<const store::JobId> jobs) override;
  std::vector<store::Job> peek(store::QueueId queue, store::Amount most, core::Time now) override;
  store::Counts counts(store::QueueId queue, core::Time now) override;
  std::optional<core::Time> oldest(store::QueueId queue) override;
  std::uint64_t size(store::QueueId queue) override;
  std::uint64_t weight(store::QueueId queue) override {
    return static_cast<std::uint64_t>(catalog_.tally(queue).weight);
  }

  Expiry expire(store::QueueId queue, core::Time cutoff, store::QueueId to, std::string_view reason,
                core::Time now) override;
  std::size_t purge(store::QueueId queue, Mark before, std::size_t most) override;
  std::size_t move(store::QueueId queue, Mark before, std::size_t most, store::QueueId to,
                   core::Time now) override;
  Mark mark() override { return catalog_.next_place(); }

  bool remembers(std::string_view id, core::Time now) override {
    return remembers_.number(id, now).has_value();
  }
  void remember(std::string_view id, core::Time until) override { remember_.run(id, until); }

 private:
  void apply(const store::Settlement& settlement, Run part, core::Time now);
  // Deletes as much of the run as the budget covers, and returns how many jobs that is.
  std::int64_t discard(const Run& run, Budget& budget);
  // `part` has been cut from its queue.
  void transfer(Run part, store::QueueId to, std::string_view reason, core::Time now);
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
