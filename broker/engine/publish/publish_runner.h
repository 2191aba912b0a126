#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "broker/engine/dispatch/settler.h"
#include "broker/engine/publish/dead_letter_router.h"
#include "broker/engine/publish/eviction.h"
#include "broker/engine/schedule/task.h"

namespace holler::engine {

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
    const UserFinder& find_user;
  };

  explicit PublishRunner(const Parts& parts)
      : parts_(parts), routing_(parts.catalog, parts.read_fields) {}

  // Goes on from `progress`. The entries must last until the commit, and may be moved from.
  Obstacle run(const Submission& from, Publish& batch, Progress& progress);
  // For a message from another broker. It is never refused, but `lost` counts the queues that had
  // no room.
  Obstacle relay(OwnedMessage& message, const std::string& user, std::size_t& lost);

  // What a store remembers of a message that has an id. Empty if it has none.
  static std::string id_of(const OwnedMessage& message, const std::string& user);

  void committed() { split_ids_.clear(); }
  void roll_back();

 private:
  // The destinations of one entry.
  struct Route {
    const std::vector<Queue*>* queues = nullptr;  // Valid until the next one is found.
    bool to_subscribers = false;
    bool to_history = false;
    bool may_lack_queues = false;  // The catalog may be missing some of its queues.
    bool serves_next = false;      // The next entry has the same route.

    Placement placement() const { return {*queues, to_subscribers, to_history}; }
  };

  // `route` is that of the entry before.
  Obstacle publish(const Submission& from, Publish& batch, Progress& progress, Route& route);
  Obstacle publish_all_or_none(const Submission& from, Publish& batch, Progress& progress);
  Obstacle admit_all(const Submission& from, Publish& batch);
  Obstacle find_route(const Submission& from, Publish::Entry& entry, Route& route);
  Refusal check_exchange(const Submission& from, const Publish::Entry& entry,
                         const Exchange* exchange);
  bool may_change_with_commit(const Queue& queue, ClientId client) const;
  Obstacle check_limits(ClientId client, const OwnedMessage& message,
                        const std::vector<Queue*>& queues);
  Obstacle complete_in_memory(OwnedMessage& message, std::vector<Queue*> queues,
                              const std::string& id);
  void write(const Submission& from, Publish::Entry& entry, const Route& route,
             std::string memory_id, Progress& progress);

  const Parts parts_;
  Routing routing_;
  // A shared store may commit although this broker sees a failure, and the copies in memory are
  // then not written. `split_ids_` has this group's ids that have both kinds of copy.
  // `incomplete_ids_` has those that a repeated publish may still complete, and until when.
  std::vector<std::string> split_ids_;
  std::map<std::string, Time> incomplete_ids_;
};

}  // namespace holler::engine
