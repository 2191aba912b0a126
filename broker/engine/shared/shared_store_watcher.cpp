#include "broker/engine/shared/shared_store_watcher.h"
#include "broker/engine/publish/publish_runner.h"

#include <fmt/format.h>

#include <map>
#include <optional>
#include <string_view>
#include <utility>

namespace holler::engine {
namespace {

// Nothing if the command removes nothing from the catalog, and empty if it affects no queue.
std::optional<std::string_view> queue_of_removal(const Command& command) {
  if (const auto* unbind = std::get_if<Unbind>(&command)) return unbind->name;
  if (const auto* deletion = std::get_if<DeleteQueue>(&command)) return deletion->name;
  if (const auto* bind = std::get_if<Bind>(&command); bind != nullptr && bind->remove) {
    return bind->to_exchange ? std::string_view() : std::string_view(bind->destination);
  }
  if (is_one_of<DeleteExchange, Forget>(command)) return std::string_view();
  return std::nullopt;
}

}  // namespace

bool SharedStoreWatcher::poll() {
  BufferedStore& store = parts_.durable_lane.store;
  if (!store.is_shared()) return false;
  const auto changes = store.shared().poll(parts_.durable_lane.now);
  if (changes.disconnect_reason) {
    if (store.is_usable()) throw StoreError(StoreError::Kind::kUndone, *changes.disconnect_reason);
    if (std::exchange(logged_reason_, *changes.disconnect_reason) != *changes.disconnect_reason) {
      parts_.warn(fmt::format("the shared store is away: {}", logged_reason_));
    }
    return false;
  }
  const bool is_back = !store.is_usable();

  if (is_back) {
    store.set_failure(std::nullopt);
    if (!std::exchange(logged_reason_, {}).empty()) {
      parts_.warn("the shared store is back");
    }
  }
  if (is_back || changes.catalog) read_catalog(/*always=*/is_back);
  if (is_back || changes.history) parts_.feed.wake();
  if (changes.peers_advanced) parts_.blocked.check_soon(parts_.durable_lane);
  wake_queues(changes);
  return is_back;
}

void SharedStoreWatcher::read_catalog(bool always) {
  const std::int64_t known = parts_.durable_lane.store.shared().catalog_version();
  const bool has_changed = parts_.durable_lane.store.call(
      [](store::Store& store) { return store.sharing()->lock_catalog(); });
  if (always) {
    parts_.sync.read();
  } else if (has_changed) {
    parts_.sync.read_changes(known);
  }
  if (always || has_changed) parts_.on_catalog_read(always);
}

void SharedStoreWatcher::wake_queues(const store::SharedStore::Changes& changes) {
  constexpr Duration kFullSweepInterval = std::chrono::seconds(10);
  for (const QueueId id : changes.changed) {
    if (Queue* queue = parts_.catalog.find_durable(id)) queue->note_jobs();
  }
  if (changes.with_unclaimed_jobs.empty()) return;
  // The broker that stores a job sees to its expiry. Now and then this one looks at queues that
  // have no consumer here too, in case that broker is gone.
  const Time now = parts_.durable_lane.now;
  const bool is_full_sweep = now >= next_full_sweep_;
  if (is_full_sweep) next_full_sweep_ = now + kFullSweepInterval;
  for (const QueueId id : changes.with_unclaimed_jobs) {
    Queue* queue = parts_.catalog.find_durable(id);
    if (queue == nullptr || (queue->consumers.empty() && !is_full_sweep)) continue;
    queue->hints.next_expiry = now;
    queue->hints.may_expire_at_head |= is_full_sweep;
    parts_.workers.note_changed_in_store(*queue);
  }
}

void SharedStoreWatcher::prefetch_ids(const std::deque<Task>& tasks) {
  BufferedStore& store = parts_.durable_lane.store;
  if (!store.is_shared() || !store.is_usable()) return;
  std::map<NamespaceIndex, std::vector<std::string>> ids;
  for (const Task& task : tasks) {
    const auto* batch = std::get_if<Publish>(&task.submission.command);
    for (std::size_t at = task.progress.count; batch != nullptr && at < batch->entries.size();
         ++at) {
      std::string id = PublishRunner::id_of(batch->entries[at].message, batch->user);
      if (!id.empty()) ids[task.submission.ns].push_back(std::move(id));
    }
  }
  for (auto& [ns, own] : ids) {
    if (const auto id = store.namespace_ids().find(ns))
      store.shared().expect_ids(std::move(own), *id);
  }
}

Refusal SharedStoreWatcher::prepare_change(NamespaceIndex ns, const Command& command) {
  if (parts_.durable_lane.store.failure()) return parts_.durable_lane.store.failure();
  read_catalog(/*always=*/false);
  if (const auto queue = queue_of_removal(command)) parts_.sync.take_snapshot(ns, *queue);
  return std::nullopt;
}

bool SharedStoreWatcher::hold_answer(Task& task, Answer& answer) {
  BufferedStore& store = parts_.durable_lane.store;
  store.flush();  // Definitions that are only buffered have no version yet.
  const std::int64_t version = store.shared().catalog_version();
  if (store.shared().all_applied(version)) return false;
  answer.survives_rollback = true;  // A later group may be rolled back while it waits.
  task.answer = std::make_unique<Answer>(std::move(answer));
  parts_.blocked.await_shared_catalog(task, version);
  return true;
}

void SharedStoreWatcher::disconnect(const StoreError& error) {
  BufferedStore& store = parts_.durable_lane.store;
  // Its holds end with its session, so it does not matter which of them were committed.
  logged_reason_ = error.what();
  store.shared().leave();
  store.roll_back();
  store.set_failure(store_unavailable());
}

}  // namespace holler::engine
