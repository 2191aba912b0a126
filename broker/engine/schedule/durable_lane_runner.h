#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "broker/engine/schedule/memory_lane_runner.h"

namespace holler::engine {

// Runs the groups of the durable lane. If the store fails, it refuses the whole group and returns
// the engine to the state of the last commit.
class DurableLaneRunner {
 public:
  struct Parts {
    Lane& lane;
    Lane& memory;
    MemoryLaneRunner& memory_runner;
    CommandRunner& commands;
    const LaneChooser& chooser;
    BlockedClients& blocked;
    DurableTasks& tasks;
    PendingRights& pending_rights;
    Resubmissions& resubmissions;
    Catalog& catalog;
    CatalogSync& sync;
    SharedStoreWatcher& shared_store;
    FeedReader& feed;
    Replays& replays;
    Backups& backups;
    Listings& listings;
    Workers& workers;
    Settler& settler;
    Dispatcher& dispatcher;
    DeadLetters& dead_letters;
    DeadLetterRouter& dead_letter_router;
    const AutoDelete& auto_delete;
    JobWriter& writer;
    PublishRunner& publish_runner;
    const std::function<bool()>& has_disk_appeared;
    const CatalogSync::Warn& warn;
  };

  explicit DurableLaneRunner(const Parts& parts);

  void run();
  bool is_running() const { return is_running_; }
  Time next_run() const;
  void shift_timers(Duration step);

  bool is_healthy() const { return is_healthy_; }
  std::uint64_t commits() const { return commits_; }
  std::uint64_t damaged_messages() const { return damaged_messages_; }

 private:
  void run_group();
  void run_commands();
  void tidy();
  void commit();
  void recover(const StoreError& error);
  void refuse_group(const Error& refusal);
  void roll_back_store(const StoreError& error);

  const Parts parts_;
  std::size_t started_ = 0;   // How many of the tasks belong to this group.
  std::size_t finished_ = 0;  // One fewer while a command runs.
  Time next_tidy_;
  Time backoff_until_;  // After an error, so that a failing disk is not hammered.
  std::string logged_refusal_;
  bool is_running_ = false;
  bool is_healthy_ = true;
  std::uint64_t commits_ = 0;
  std::uint64_t damaged_messages_ = 0;
};

}  // namespace holler::engine
