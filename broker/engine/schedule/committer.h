#pragma once

#include <cstdint>

#include "broker/engine/commands/backups.h"
#include "broker/engine/dispatch/dead_letters.h"
#include "broker/engine/dispatch/settler.h"
#include "broker/engine/history/replays.h"
#include "broker/engine/publish/dead_letter_router.h"
#include "broker/engine/publish/job_writer.h"
#include "broker/engine/schedule/task_queues.h"
#include "broker/engine/shared/shared_store_watcher.h"

namespace holler::engine {

// Ends each group of the durable lane. It commits the group or, if the store has failed, refuses
// all of it and returns the engine to the state of the last commit.
class Committer {
 public:
  struct Parts {
    Lane& lane;
    TaskQueues& tasks;
    BlockedClients& blocked;
    Catalog& catalog;
    CatalogSync& sync;
    SharedStoreWatcher& shared_store;
    Replays& replays;
    Backups& backups;
    Workers& workers;
    Settler& settler;
    DeadLetters& dead_letters;
    DeadLetterRouter& dead_letter_router;
    JobWriter& writer;

    const Warn& warn;
  };

  explicit Committer(const Parts& parts) : parts_(parts) {}

  // If this or anything else in the group throws StoreError, roll_back() must follow.
  void commit();
  void roll_back(const StoreError& error);

  bool is_healthy() const { return is_healthy_; }
  std::uint64_t commits() const { return commits_; }

 private:
  void refuse_group(const Error& refusal);
  void roll_back_store(const StoreError& error);

  const Parts parts_;
  bool is_healthy_ = true;
  std::uint64_t commits_ = 0;
};

}  // namespace holler::engine
