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
#include "broker/engine/catalog/queue_settings.h"
#include "broker/engine/exchanges/exchanges.h"
#include "broker/engine/lane/queue.h"

namespace holler::engine {

// What has been declared, in both stores: it owns the queues with their patterns, the exchanges and
// the rules of history. It tells the shards of each pattern that comes or goes.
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
          OnDrop on_drop);

  void set_observer(CatalogObserver& observer);
  void set_awaited(const AwaitedDeclarations* awaited) { awaited_ = awaited; }
  const AwaitedDeclarations* awaited() const { return awaited_; }  // May be null.
  Exchanges& exchanges() { return exchanges_; }
  HistoryRules& rules() { return rules_; }
  CatalogChanges& uncommitted() { return durable_lane_.store.changes(); }
  State state() const { return state_; }
  // Unless it is kKnown, any message may be routed to a durable queue, so shards pass on all of
  // them.
  void set_state(State state);

  // By its name as it is shown, or as it was declared.
  Queue* find(std::string_view name);
  Queue* find_durable(QueueId id);
  Queue* find_in_memory(QueueId id);
  // Null unless that broker is its home.
  Queue* find_at(BrokerId home, std::string_view name);
  // The queue whose dead letters this one has, or else the queue itself.
  Queue& source_of(Queue& queue);
  std::vector<Queue*> all();  // Sorted by name.
  std::size_t size() const { return queues_.size(); }
  bool has_durable_queues() const { return !durable_by_id_.empty(); }
  bool has_remote_queues() const;
  // Without the dead-letter queues, which are dropped with their queues.
  std::vector<Queue*> temporaries_of(ClientId client) const;
  const std::map<QueueId, Queue*>& evictable() const { return evictable_; }
  // The queues that have a pattern for this topic. Valid until the next call.
  const std::vector<core::TopicMap::Target>& match(std::string_view topic);

  struct NewQueue {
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
  Queue& load(const QueueRecord& record, Lane& lane);
  static QueueRecord record_of(const Queue& queue);

 private:
  Refusal check_room(const NewQueue& queue) const;
  Refusal check_room_for_pattern(const Queue& queue) const;
  bool is_observed(const Queue& queue) const {
    return observer_ != nullptr && !queue.is_durable() && !queue.is_remote();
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
  CatalogObserver* observer_ = nullptr;
  const AwaitedDeclarations* awaited_ = nullptr;
  State state_ = State::kKnown;
  Exchanges exchanges_;
  HistoryRules rules_;
  SettingsPool settings_pool_;

  std::map<std::string_view, std::unique_ptr<Queue>> queues_;  // The keys are their names.
  std::size_t dead_letter_queue_count_ = 0;
  std::unordered_map<QueueId, Queue*> durable_by_id_;
  std::unordered_map<QueueId, Queue*> in_memory_by_id_;
  std::set<std::pair<ClientId, Queue*>> temporaries_by_owner_;
  std::map<QueueId, Queue*> evictable_;
  std::vector<std::unique_ptr<Queue>> dropped_queues_;

  core::TopicMap patterns_;
  std::size_t pattern_count_ = 0;
  std::size_t evictable_pattern_count_ = 0;
  std::vector<core::TopicMap::Target> targets_;
};

}  // namespace holler::engine
