#pragma once

#include <functional>
#include <set>
#include <string>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/catalog/catalog_observer.h"
#include "broker/engine/cluster/definition_stamps.h"
#include "broker/engine/cluster/peer_links.h"

namespace holler::engine {

// Keeps the part of the catalog that is in memory the same on all brokers: it announces this
// broker's changes, and applies those of its peers.
//
// A queue, its patterns and the bindings to it are as its home says. Exchanges and the other
// bindings have no home, and last as long as any broker does.
class CatalogMirror final : public CatalogObserver {
 public:
  struct Parts {
    Lane& memory;
    const Lane& durable_lane;
    Catalog& catalog;
    PeerLinks& links;
    const Warn& warn;
    // These are called around a change of a queue's home. Its consumers may go on afterwards if
    // it was handed over, and are otherwise ended.
    std::function<void(Queue&, bool is_handed_over)> before_move;
    std::function<void(Queue&)> after_move;
  };

  explicit CatalogMirror(Parts parts) : parts_(std::move(parts)) {}

  Refusal check_addition() const override;
  void on_queue_created(Queue& queue) override;
  void on_settings_changed(const Queue& queue) override;
  void on_queue_dropped(const Queue& queue) override;
  void on_pattern(const Queue& queue, const std::string& pattern, bool added) override;
  void on_definition(NamespaceIndex ns, const Definition& definition, bool added) override;

  // Adds this broker's queues, and all that has no home.
  void describe(peer::Packet& packet) const;
  void apply(BrokerId peer, const peer::Packet& packet);
  bool is_applying() const { return is_applying_; }
  // Returns how many there were.
  std::size_t drop_queues_of(BrokerId peer);
  // Makes this broker the home of a peer's queue.
  void adopt(Queue& queue);

  // The peers that have announced something which did not fit this broker's catalog. It may fit
  // once either has caught up, so their declarations should be read again.
  std::set<BrokerId> take_peers_to_refresh() { return std::exchange(peers_to_refresh_, {}); }
  bool has_peers_to_refresh() const { return !peers_to_refresh_.empty(); }

 private:
  // Null unless it is a binding to a queue in memory.
  const Queue* memory_queue_of(NamespaceIndex ns, const Definition& definition) const;

  void describe_definitions(const NamespaceCatalog& part, peer::Packet& packet) const;
  void announce(NamespaceIndex ns, const Definition& definition, DefinitionStamps::Stamp stamp);
  bool revive_if_in_use(NamespaceIndex ns, const std::string& key);

  // These return false if the change does not fit.
  bool apply(BrokerId peer, const peer::Change& change);
  bool apply_queue(BrokerId peer, NamespaceIndex ns, const peer::Change& change);
  bool apply_definition(BrokerId peer, NamespaceIndex ns, const peer::Change& change);
  // Drops what has the name, unless that is to stand.
  bool make_way(NamespaceIndex ns, const std::string& name, BrokerId peer, std::uint64_t stamp);
  bool gives_way(const Queue& queue, BrokerId peer, std::uint64_t stamp) const;
  void keep_only_queues_in(BrokerId peer, const peer::Packet& packet);

  const Parts parts_;
  DefinitionStamps stamps_;
  std::set<BrokerId> peers_to_refresh_;
  bool is_applying_ = false;
};

}  // namespace holler::engine
