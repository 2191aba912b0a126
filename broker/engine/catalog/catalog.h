#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker/engine/api/awaited.h"
#include "broker/engine/api/limits.h"
#include "broker/engine/catalog/catalog_observer.h"
#include "broker/engine/catalog/history_rules.h"
#include "broker/engine/catalog/namespace_catalog.h"
#include "broker/engine/catalog/queue_settings.h"
#include "broker/engine/exchanges/exchanges.h"
#include "broker/engine/lane/queue.h"

namespace holler::engine {

// What has been declared, in both stores and all namespaces: it owns the queues with their
// patterns, the exchanges and the rules of history. It tells the shards of each pattern that comes
// or goes.
class Catalog {
 public:
  // How far the durable part can be trusted.
  enum class State : std::uint8_t {
    kKnown,
    kNotYetRead,  // A shared store has not been reached since the start.
    kInDoubt,     // A commit that removed something failed, and a restart may undo the removal.
  };

  // Called for each queue just before it goes, with what its consumers are to be told.
  using OnDrop = std::function<void(Queue&, const ConsumerEnded& why)>;

  Catalog(Lane& memory, Lane& durable_lane, const Caps& caps, std::size_t memory_limit,
          core::NamespaceTable& namespaces, OnDrop on_drop);

  void set_observer(CatalogObserver& observer) { common_.observer = &observer; }
  // See Exchanges::Common.
  void set_deletion_deferrer(std::function<bool(const Exchange&)> defer) {
    common_.defer_deletion = std::move(defer);
  }
  void set_awaited(const AwaitedDeclarations* awaited) { awaited_ = awaited; }
  const AwaitedDeclarations* awaited() const { return awaited_; }  // May be null.
  core::NamespaceTable& namespaces() { return namespaces_; }
  // A namespace's part is made when it is first asked for, and then lasts.
  NamespaceCatalog& in(NamespaceIndex ns) {
    return ns < parts_.size() && parts_[ns] ? *parts_[ns] : add_part(ns);
  }
  // Those that have been made.
  std::vector<NamespaceCatalog*> parts();
  Exchanges& exchanges(NamespaceIndex ns) { return in(ns).exchanges; }
  HistoryRules& rules(NamespaceIndex ns) { return in(ns).rules; }
  bool has_rules() const { return totals_.used[CatalogItem::kRules] > 0; }
  // For the durable lane, after its commit and after a rollback. See Exchanges.
  void committed();
  void restore_memory_part();
  CatalogChanges& uncommitted() { return durable_lane_.store.changes(); }
  State state() const { return state_; }
  // Unless it is kKnown, any message may be routed to a durable queue, so shards pass on all of
  // them.
  void set_state(State state);

  // By its name as it is shown, or as it was declared.
  Queue* find(NamespaceIndex ns, std::string_view name) { return in(ns).find(name); }
  Queue* find_durable(QueueId id);
  Queue* find_in_memory(QueueId id);
  // Null unless that broker is its home.
  Queue* find_at(BrokerId home, NamespaceIndex ns, std::string_view name);
  // The queue whose dead letters this one has, or else the queue itself.
  Queue& source_of(Queue& queue);
  // Those of one namespace are sorted by name.
  std::vector<Queue*> all();
  std::vector<Queue*> all(NamespaceIndex ns);
  std::size_t size() const { return durable_by_id_.size() + in_memory_by_id_.size(); }
  bool has_durable_queues() const { return !durable_by_id_.empty(); }
  bool has_remote_queues() const;
  // Without the dead-letter queues, which are dropped with their queues.
  std::vector<Queue*> temporaries_of(ClientId client) const;
  const std::map<QueueId, Queue*>& evictable() const { return evictable_; }

  struct NewQueue {
    NamespaceIndex ns = kRootNamespace;
    std::string_view name;
    QueueSettings settings;
    ClientId client = 0;
    bool is_evictable = false;
    bool needs_pattern = false;
    BrokerId home = 0;  // If it is remote. Its home has checked the limits.
  };
  // The name must be free, and the lane's store usable.
  Refusal create(NewQueue queue, Lane& lane);
  // Its dead-letter queue gets the new backoff and deadline too.
  Refusal change_settings(Queue& queue, const QueueSettings& settings);
  Refusal bind(Queue& queue, const std::string& pattern);
  Refusal unbind(Queue& queue, const std::string& pattern);
  // Removes the patterns and bindings of a remote queue.
  void unbind_all(Queue& queue);
  // With its dead-letter queue. The objects last until free_dropped().
  void drop(Queue& queue, const ConsumerEnded& why = {});
  // Frees dropped queues, except those that a running durable group may still point to.
  void free_dropped(bool is_durable_group_running);

  // Adds a queue that a store has, or brings it up to date. It changes no store.
  Queue& load(NamespaceIndex ns, const QueueRecord& record, Lane& lane);
  static QueueRecord record_of(const Queue& queue);

 private:
  NamespaceCatalog& add_part(NamespaceIndex ns);
  Refusal check_room(const NewQueue& queue);
  Refusal check_room_for_pattern(const Queue& queue);
  // Takes a dropped queue out of all indexes.
  void unlist(Queue& queue);
  bool is_observed(const Queue& queue) const {
    return common_.observer != nullptr && !queue.is_durable() && !queue.is_remote();
  }
  Queue& add_new(std::string name, const QueueSettings& settings, Queue* dead_letter_queue,
                 const NewQueue& wanted, Lane& lane);
  void set_settings(Queue& queue, const std::string& encoded);
  void store_settings(Queue& queue, const std::string& encoded);
  void add_pattern(Queue& queue, const std::string& pattern);
  void remove_pattern(Queue& queue, const std::string& pattern);

  Lane& durable_lane_;
  const Caps caps_;
  const OnDrop on_drop_;
  core::NamespaceTable& namespaces_;
  const AwaitedDeclarations* awaited_ = nullptr;
  State state_ = State::kKnown;
  CatalogTotals totals_;
  Exchanges::Common common_;
  SettingsPool settings_pool_;

  std::vector<std::unique_ptr<NamespaceCatalog>> parts_;  // By index. Any may be null.
  std::size_t dead_letter_queue_count_ = 0;
  std::unordered_map<QueueId, Queue*> durable_by_id_;
  std::unordered_map<QueueId, Queue*> in_memory_by_id_;
  std::set<std::pair<ClientId, Queue*>> temporaries_by_owner_;
  std::map<QueueId, Queue*> evictable_;
  std::vector<std::unique_ptr<Queue>> dropped_queues_;

  std::size_t evictable_pattern_count_ = 0;
};

}  // namespace holler::engine
