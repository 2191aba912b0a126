#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "broker/engine/catalog/access.h"
#include "broker/engine/exchanges/routing.h"
#include "broker/engine/publish/admission.h"
#include "broker/engine/publish/job_writer.h"

namespace holler::engine {

// Publishes dead letters to their queues' dead-letter exchanges. A dead letter moves in one step to
// all its destinations, or stays where it is. Each lane has one.
class DeadLetterRouter {
 public:
  struct Parts {
    Lane& lane;
    Lane& durable_lane;
    Catalog& catalog;
    DeadLetters& dead_letters;
    Admission& admission;
    JobWriter& writer;
    FieldsReader read_fields;
    const UserFinder& find_user;
    const std::function<bool()>& are_backlogs_full;
    const Warn& warn;
  };

  explicit DeadLetterRouter(const Parts& parts)
      : parts_(parts), routing_(parts.catalog, parts.read_fields) {}

  void route_pending();
  // For a message that these queues have rejected. Some may dead-letter what they reject.
  Obstacle route_rejected(const OwnedMessage& message, std::vector<Queue*> rejecting);

  // Once the lane's commit has succeeded, or failed.
  void committed();
  void roll_back();

 private:
  // A dead letter's way from one queue to that queue's exchange.
  struct Hop {
    Queue* from = nullptr;
    Envelope envelope;
    UserPtr sender;
    std::vector<Queue*> queues;
    bool to_subscribers = false;
    bool to_history = false;
    Duration delay{0};

    Placement placement() const { return {*from->parent, queues, to_subscribers, to_history}; }
  };

  // Where one dead letter goes. A queue that rejects it may dead-letter it in turn.
  struct Plan {
    std::deque<Hop> hops;
    std::unordered_map<const Queue*, Amount> added;
    // Each passes a message on only once, or full queues that lead to each other would multiply it.
    std::unordered_set<const Queue*> rejecting_queues;
    RoomNeeded room;
    std::size_t live_bytes = 0;
    bool needs_durable_lane = false;  // If so, the rest is not filled in.
    bool is_blocked = false;          // A destination queue cannot take it now.
    bool was_rejected = false;
    bool is_stored = false;  // By some queue or history.
  };

  void route(DeadLetter& letter);
  Plan make_plan(const OwnedMessage& message, const std::vector<Queue*>& from,
                 Death::Reason reason);
  void plan_hop(Plan& plan, Hop& hop, const OwnedMessage& message);
  // Null if its exchange is missing.
  const Routing::Routes* find_routes(Hop& hop, const OwnedMessage& message);
  // Whether the queue will take a copy. If not, the plan says what follows from that.
  bool plan_copy(Plan& plan, Queue& queue, const Envelope& envelope, std::size_t bytes);
  bool exceeds_live_limit(const Plan& plan) const;
  bool may_move(const DeadLetter& letter, std::size_t size, const Plan& plan);
  static bool takes_its_own_place(const DeadLetter& letter, std::size_t size, const Plan& plan);
  void write_copies(OwnedMessage message, Plan& plan);

  const Parts parts_;
  Routing routing_;
  std::optional<DeadLetter> current_letter_;
  // From queues in memory, which keep them until the durable lane has committed their copies.
  std::vector<DeadLetter> awaiting_commit_;
  std::deque<OwnedMessage> copies_;  // The lane's store may point to these.
  std::size_t copied_bytes_ = 0;
};

}  // namespace holler::engine
