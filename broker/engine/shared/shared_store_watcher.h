#pragma once

#include <deque>
#include <functional>
#include <string>
#include <utility>

#include "broker/engine/catalog/catalog_sync.h"
#include "broker/engine/dispatch/workers.h"
#include "broker/engine/schedule/blocked_clients.h"
#include "broker/engine/shared/feed_reader.h"

namespace holler::engine {

// Keeps this engine in step with the other brokers that use its durable store. Each runs the same
// engine, and none is the owner. It belongs to the durable lane, and does nothing for a local
// store.
class SharedStoreWatcher {
 public:
  struct Parts {
    Lane& durable_lane;
    Catalog& catalog;
    CatalogSync& sync;
    Workers& workers;
    BlockedClients& blocked;
    FeedReader& feed;
    const Warn& warn;
    // Called when the catalog has been read, with whether the store had been away.
    std::function<void(bool)> on_catalog_read;
  };

  explicit SharedStoreWatcher(Parts parts) : parts_(std::move(parts)) {}

  // Before each group: takes in what the others have done, and whether the store can be reached.
  // Returns whether a new session has begun.
  bool poll();
  // Has the store look up the ids of these publishes with one query.
  void prefetch_ids(const std::deque<Task>& tasks);
  // Before a change to the durable catalog: locks it, and makes sure that this broker has the
  // latest.
  Refusal prepare_change(NamespaceIndex ns, const Command& command);
  // After one: its answer waits until the other brokers have the change in effect. False if they
  // have.
  bool hold_answer(Task& task, Answer& answer);
  // After any error. The store then looks for a new session in the background.
  void disconnect(const StoreError& error);
  void shift_timers(Duration step) { next_full_sweep_ += step; }

 private:
  void read_catalog(bool always);
  void wake_queues(const store::SharedStore::Changes& changes);

  const Parts parts_;
  std::string logged_reason_;  // Why the store is away. Each reason is logged once.
  Time next_full_sweep_;
};

}  // namespace holler::engine
