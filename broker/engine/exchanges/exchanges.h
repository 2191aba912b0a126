#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/topic/topic_map.h"
#include "broker/engine/catalog/catalog_observer.h"
#include "broker/engine/catalog/catalog_share.h"
#include "broker/engine/exchanges/definitions.h"
#include "broker/engine/lane/queue.h"

namespace holler::engine {

struct Exchange;

// It is a Subscriber only so that a topic exchange can match its key.
struct Binding : core::Subscriber {
  void deliver(core::Delivery& /*delivery*/, core::Tag /*tag*/) override {}

  Bind declared;
  Exchange* source = nullptr;
  Queue* queue = nullptr;  // It leads to one of these two.
  Exchange* exchange = nullptr;
  Lane* lane = nullptr;  // The durable one if both of its ends are durable.
};

struct Exchange : ExchangeDefinition {
  NamespaceIndex ns = kRootNamespace;
  Lane* lane = nullptr;
  std::map<std::string, Binding> bindings;                 // By the keys of their definitions.
  std::set<std::pair<std::string_view, Binding*>> by_key;  // For a direct exchange.
  core::TopicMap by_pattern;     // For a topic exchange. See encode_routing_key().
  std::uint64_t last_visit = 0;  // For Routing.
  bool is_unused = false;        // It has lost its last binding, and its auto-deletion is deferred.

  bool is_built_in() const { return name.empty() || name.starts_with(kReservedPrefix); }
};

Error no_exchange(std::string_view name);

// The exchanges and bindings of one namespace. A queue's patterns, which bind it to kTopicExchange,
// are the catalog's. Nothing here calls a store, so either lane may use it.
class Exchanges {
 public:
  using FindQueue = std::function<Queue*(std::string_view)>;

  // What the exchanges of all namespaces share.
  struct Common {
    Lane& memory;
    Lane& durable_lane;
    CatalogObserver* observer = nullptr;
    // It is asked when an exchange is to be auto-deleted. If it returns true, it sees to that
    // itself.
    std::function<bool(const Exchange&)> defer_deletion;
    // The namespaces for which committed() or restore_memory_part() has something to do.
    std::set<NamespaceIndex> with_undoable_removals;
  };

  Exchanges(NamespaceIndex ns, Common& common, CatalogShare& share, FindQueue find_queue);

  // Built-in exchanges are made when they are first asked for, as most namespaces use few of them.
  Exchange* find(std::string_view name);
  const std::map<std::string, Exchange, std::less<>>& all();
  Exchange& topics() { return *topics_; }
  // A new number for each message that is routed, with which it marks where it has been.
  std::uint64_t next_visit() { return ++last_visit_; }

  Refusal create(const ExchangeDefinition& exchange);
  void drop(Exchange& exchange);
  // `queue` is null if it leads to an exchange. Both ends must exist.
  Refusal bind(const Bind& binding, Queue* queue, Lane& lane);
  Refusal unbind(Exchange& source, const Bind& binding);
  void unbind_all(const Queue& queue);
  // For a queue in memory. Returns whether there were any such bindings.
  bool unbind_if(const Queue& queue, const std::function<bool(const Bind&)>& predicate);

  // The exchanges come before the bindings.
  std::vector<Definition> definitions(const Lane& lane) const;
  std::vector<Definition> bindings_to(const Queue& queue) const;
  // Makes these the durable exchanges and bindings. One in memory is dropped if a durable one has
  // its name.
  void replace_durable(std::span<const Definition> definitions);
  // Adds exchanges and bindings that a store has. It changes no store.
  void load(std::span<const Definition> definitions, Lane& lane);
  // For what another broker has in memory. It replaces an exchange in memory that differs. False if
  // it is durable here, or if it is a binding and an end is missing.
  bool load_in_memory(const Definition& definition);
  // Removes the exchange or binding with this key, if that is in memory.
  void unload(const std::string& key);
  // Deleting something durable also deletes what is in memory and depends on it. After a rollback,
  // this brings that back.
  void restore_memory_part();
  void committed();

 private:
  Refusal check_addition(const Definition& definition, const Lane& lane) const;
  void define(const Definition& definition, Lane& lane) const;
  void add(const ExchangeDefinition& exchange, Lane& lane);
  void add(const Bind& declared, Queue* queue, Lane& lane);
  void remove(Binding& binding);
  void remove_all_to(const void* destination);
  void run_pending_deletes();
  void note_change(std::string_view name, const Lane& lane);
  void erase_definition(const Definition& definition, Lane& lane);
  void notify_shards(const Binding& binding, bool added);

  const NamespaceIndex ns_;
  Common& common_;
  Lane& memory_ = common_.memory;
  Lane& durable_lane_ = common_.durable_lane;
  CatalogShare& share_;
  const FindQueue find_queue_;

  std::map<std::string, Exchange, std::less<>> exchanges_;
  Exchange* topics_ = nullptr;

  std::set<std::pair<const void*, Binding*>> by_destination_;
  // A chain of auto-deletes may be too long to recurse along.
  std::set<std::string> pending_deletes_;
  // Set while what is in memory changes because of a durable change, which may be rolled back.
  bool is_part_of_durable_change_ = false;
  // What restore_memory_part() brings back. The key is the queue that a binding led to, or empty.
  std::multimap<std::string, Definition> removed_with_durable_;
  std::uint64_t last_visit_ = 0;
};

}  // namespace holler::engine
