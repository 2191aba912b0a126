#pragma once

#include <cstddef>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/dispatch/workers.h"
#include "broker/engine/shared/shared_store_watcher.h"

namespace holler::engine {

// Whether a durable queue is in use on any of the brokers that share it. Each reports its own
// consumers to the store, and asks there before it decides anything by them. It belongs to the
// durable lane. For a queue that is not shared, there are no other consumers.
class SharedUsage {
 public:
  SharedUsage(Lane& durable_lane, Catalog& catalog, Workers& workers, SharedStoreWatcher& watcher)
      : lane_(durable_lane), catalog_(catalog), workers_(workers), watcher_(watcher) {}

  static std::size_t other_consumers(const Queue& queue);
  // Refuses a new consumer if it, or one on another broker, is exclusive.
  static Refusal check_consumer(const Queue& queue, bool is_exclusive);
  // For a queue that is due to be auto-deleted as far as this broker knows. If not, it may be gone.
  bool may_auto_delete(Queue& queue);

  // A new session has no consumers in the store yet.
  void on_new_session();
  // Before each commit.
  void report();

 private:
  // If it is, the queue is looked at again when that may have changed.
  static bool is_used_elsewhere(Queue& queue);

  Lane& lane_;
  Catalog& catalog_;
  Workers& workers_;
  SharedStoreWatcher& watcher_;
};

}  // namespace holler::engine
