#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/events.h"
#include "broker/engine/buffered_store.h"
#include "broker/engine/catalog/definitions.h"

namespace holler::engine {

struct Exchange;
struct Queue;

// In its source's topic map only to be matched.
struct Binding : core::Subscriber {
  void deliver(core::Delivery& /*delivery*/, core::Tag /*tag*/) override {}

  Bind order;
  Exchange* source = nullptr;
  Queue* queue = nullptr;  // It leads to one of these two.
  Exchange* exchange = nullptr;
  BufferedStore* vault = nullptr;
};

struct Exchange {
  std::string name;
  ExchangeTraits traits;
  BufferedStore* vault = nullptr;
  std::map<std::string, Binding> bindings;                 // By the keys of their definitions.
  std::set<std::pair<std::string_view, Binding*>> by_key;  // For a direct one.
  core::TopicMap by_pattern;                               // For a topic one, spelled out.
  std::uint64_t last_visit = 0;                            // Routing's.

  bool is_built_in() const { return name.empty() || name.starts_with(kReservedPrefix); }
};

core::Error no_exchange(std::string_view name);

// The exchanges and their bindings, but for those of kTopicExchange that are a queue's patterns.
// The vaults that it is given must be open.
class Exchanges {
 public:
  Exchanges(BufferedStore& disk, Events& events, std::size_t most_bindings, std::size_t most_bytes);

  // Leaves only those that are built in, and changes no store.
  void clear();
  void load(std::span<const Definition> definitions, BufferedStore& vault,
            const std::function<Queue*(std::string_view)>& find_queue);
  // Removes what is on disk and not among these, and exchanges in memory that have their names.
  void keep_only(std::span<const Definition> on_disk);
  std::vector<Definition> definitions_in(const BufferedStore& vault) const;

  Exchange* find(std::string_view name);
  Exchange& topics() { return *topics_; }

  core::Refusal create(const DeclareExchange& order, BufferedStore& vault);
  void drop(Exchange& exchange);
  // `queue` is null if it leads to an exchange. Both ends must exist.
  core::Refusal bind(const Bind& order, Queue* queue, BufferedStore& vault);
  core::Refusal unbind(Exchange& source, const Bind& order);
  void unbind_all(const Queue& queue);
  std::vector<Bind> bindings_to(const Queue& queue) const;

  // The traits of queues share the bound on memory.
  core::Refusal check_room(const Definition& definition) const;
  void count_in(const Definition& definition) { bytes_ += cost_of(definition); }
  void count_out(const Definition& definition) { bytes_ -= cost_of(definition); }

 private:
  void add(const DeclareExchange& order, BufferedStore& vault);
  void add(const Bind& order, Queue* queue, BufferedStore& vault);
  void remove(Binding& binding);
  void remove_all_to(const void* destination);
  void drop_unwanted();
  void announce(const Binding& binding, bool added);

  BufferedStore& disk_;
  Events& events_;
  const std::size_t most_bindings_;
  const std::size_t most_bytes_;
  std::map<std::string, Exchange, std::less<>> exchanges_;
  Exchange* topics_ = nullptr;
  std::set<std::pair<const void*, Binding*>> by_destination_;
  std::set<std::string> unwanted_;  // A chain of auto-deletes may be too long to recurse along.
  std::size_t bytes_ = 0;
};

}  // namespace holler::engine
