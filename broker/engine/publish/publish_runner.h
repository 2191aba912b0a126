#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker/engine/api/peers.h"
#include "broker/engine/dispatch/settler.h"
#include "broker/engine/publish/dead_letter_router.h"
#include "broker/engine/publish/eviction.h"
#include "broker/engine/publish/remote_copies.h"
#include "broker/engine/schedule/task.h"

namespace holler::engine {

Error too_many_ids();
Error copies_too_large();
// Adapts what has kept an entry from being stored to whether its batch waits for room.
Obstacle as_the_batch_wants(const Publish& batch, Obstacle obstacle);
// If not, only that entry fails.
bool stops_the_batch(const Publish& batch, const Obstacle& obstacle);

// Runs Publish commands: it routes each message, and stores it in all its destinations or in none.
// Each lane has one. That of the memory lane stops at the first message for the disk.
class PublishRunner {
 public:
  struct Parts {
    Lane& lane;
    Lane& memory;
    Lane& durable_lane;
    Catalog& catalog;
    Admission& admission;
    Eviction& eviction;
    Settler& settler;
    JobWriter& writer;
    DeadLetterRouter& dead_letter_router;
    FieldsReader read_fields;
    const ClusterSettings& cluster;
  };

  // The part of an entry's route that leads to other brokers.
  struct RemoteRoute {
    std::span<Queue* const> queues;  // Valid until the next route is found.
    bool needs_subscribers = false;  // It is to be returned, unless some broker has a subscriber.
    bool has_local_part = false;
  };

  explicit PublishRunner(const Parts& parts)
      : parts_(parts), routing_(parts.catalog, parts.read_fields) {}

  // Goes on from `progress`. The entries must last until the commit, and may be moved from.
  // It stops with kInNewRound at an entry that needs other brokers, unless `remote` covers it.
  Obstacle run(const Submission& from, Publish& batch, Progress& progress,
               RemoteCopies* remote = nullptr);
  // Nothing if the entry is refused, or if its route cannot be told yet.
  std::optional<RemoteRoute> find_remote_route(const Submission& from, Publish::Entry& entry);

  // What a store remembers of a message that has an id. Empty if it has none.
  static std::string id_of(const OwnedMessage& message, const std::string& user);

 private:
  // The destinations of one entry.
  struct Route {
    const core::Namespace* ns = nullptr;
    const std::vector<Queue*>* queues = nullptr;  // Valid until the next one is found.
    RemoteRoute remote;
    bool to_subscribers = false;
    bool to_history = false;
    bool may_lack_queues = false;  // The catalog may be missing some of its queues.
    bool serves_next = false;      // The next entry has the same route.

    bool needs_peers() const { return !remote.queues.empty() || remote.needs_subscribers; }
    Placement placement() const { return {*ns, *queues, to_subscribers, to_history}; }
  };

  // What all entries of a transaction need on this broker.
  struct Totals {
    std::unordered_map<Queue*, Amount> added;
    std::vector<Queue*> reached;  // The keys of that, in order.
    RoomNeeded room;
  };

  // `route` is that of the entry before.
  Obstacle publish(const Submission& from, Publish& batch, Progress& progress, Route& route);
  Obstacle publish_all_or_none(const Submission& from, Publish& batch, Progress& progress);
  Obstacle add_up(const Submission& from, Publish& batch, Totals& totals);
  Obstacle admit_all(const Submission& from, Publish& batch);
  Obstacle find_route(const Submission& from, Publish::Entry& entry, Route& route);
  // The same, but kInNewRound if other brokers have to be asked first.
  Obstacle find_agreed_route(const Submission& from, Publish& batch, std::size_t index,
                             Route& route);
  Obstacle require_durable_lane() const;
  bool is_repeat(NamespaceIndex ns, const std::string& id, Lane& id_lane) const;
  void split_off_remote(std::vector<Queue*>& queues, const Publish::Entry& entry, Route& route);
  Refusal check_exchange(const Submission& from, const Publish::Entry& entry,
                         const Exchange* exchange);
  bool may_change_with_commit(const Queue& queue, ClientId client) const;
  Obstacle check_limits(ClientId client, const OwnedMessage& message,
                        const std::vector<Queue*>& queues);

  Obstacle route_rejected(NamespaceIndex ns, const Publish::Entry& entry);
  Obstacle publish_repeat(Publish::Entry& entry, const Route& route, const std::string& id,
                          Progress& progress);
  void write(const Submission& from, Publish::Entry& entry, const Route& route,
             const std::string& id, Progress& progress);

  const Parts parts_;
  Routing routing_;
  std::vector<Queue*> remote_queues_;
  RemoteCopies* remote_ = nullptr;  // For the batch that runs.
};

}  // namespace holler::engine
