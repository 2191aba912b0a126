#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/dispatch/dispatcher.h"
#include "broker/engine/exchanges/routing.h"

namespace holler::engine {

// Room that a message needs, and that a store does not have.
struct Shortage {
  BufferedStore* vault = nullptr;
  std::size_t bytes = 0;
};

// Stores a message in every queue and history that it reaches, or in none. What it is given must
// last until the commit, and may have been moved from once it is taken.
class Intake {
 public:
  struct Outcome {
    core::Refusal refusal;
    std::optional<Shortage> shortage;  // If it is refused only for now.
    std::uint64_t takers = 0;
    bool is_too_large = false;  // For the memory that queues have, however empty they are.
    bool was_published = false;
    bool needs_next_group = false;  // It is refused only because this group has published enough.
  };
  struct Parts {
    Catalog& catalog;
    Dispatcher& dispatcher;
    BufferedStore& disk;
    BufferedStore& memory;
    Events& events;
    const Time& now;
    const std::function<void(std::string_view)>& warn;
  };

  Intake(const Parts& parts, FieldsReader read_fields, std::size_t memory_limit,
         UserFinder find_user, std::function<bool()> are_backlogs_full)
      : catalog_(parts.catalog),
        dispatcher_(parts.dispatcher),
        disk_(parts.disk),
        memory_(parts.memory),
        events_(parts.events),
        now_(parts.now),
        warn_(parts.warn),
        read_fields_(read_fields),
        routing_(parts.catalog, read_fields),
        memory_limit_(memory_limit),
        find_user_(std::move(find_user)),
        are_backlogs_full_(std::move(are_backlogs_full)) {}

  Outcome take(const Command& command, Publish& order);
  Outcome take(const Command& command, Send::Letter& letter);
  // Takes all letters or none, and notes those that come back. They may use the room that the
  // settlements free.
  Outcome take_all(const Command& command, Send& order, std::vector<PublishFailure>& returned);
  // Only for queues in memory, each on its own, that its user may send to. Returns how many had no
  // room.
  std::size_t relay(Publish& order);
  // Gives the dispatcher's casualties to their dead-letter exchanges. Returns what to warn of.
  std::vector<std::string> bury();
  // Drops ungranted queues that hold jobs, the largest first, until memory has that much room.
  void make_room(std::size_t bytes);
  // What the id of a publish is remembered as.
  static std::string fingerprint(const Publish& order);
  // The group has failed here, but a shared store may have committed its part.
  void doubt_ids();
  // After a commit or a rollback.
  // Of the dead letters that this group has published to topics.
  std::size_t live_bytes() const { return live_bytes_; }
  void end_group();

 private:
  using Queues = std::vector<Queue*>;

  // The room that some messages take in each store.
  struct Need {
    std::size_t on_disk = 0;
    std::size_t in_memory = 0;
    const Queue* last_in_memory = nullptr;
  };
  // Where one message goes.
  struct Placement {
    Queues queues;
    bool is_published = false;
    bool kept = false;
  };
  // A dead letter on its way from a queue to that queue's exchange.
  struct Hop {
    Queue* from = nullptr;
    std::shared_ptr<const Envelope> envelope;
    std::shared_ptr<const core::User> sender;
    Placement to;
  };
  // All that follows from giving up one message. A queue that rejects it may give it up in turn.
  struct Burial {
    std::vector<Hop> hops;
    std::unordered_map<const Queue*, Amount> added;
    // Each passes a message on once, or full queues that lead to each other would multiply it.
    std::unordered_set<const Queue*> have_rejected;
    Need need;
    std::size_t live_bytes = 0;
    bool is_hindered = false;  // A queue that it is due cannot have it now.
    bool was_rejected = false;
    bool is_stored = false;  // By some queue or history.
  };

  // For a repeat of a publish that may have reached only the shared store.
  Outcome complete_in_memory(Publish& order, Queues queues);
  void place_all(const Command& command, std::vector<Send::Letter>& letters,
                 std::vector<PublishFailure>& returned);
  // Refuses, or leaves the routes in `routes`.
  core::Refusal route(const Command& command, Send::Letter& letter, const Routing::Routes*& routes);
  bool is_durable(const Queues& queues, bool kept) const;
  // Whether another broker may know of a queue that the message was due.
  bool is_in_doubt(const OwnedMessage& content, const Queues& queues);
  core::Refusal check_limit(Queue& queue, Amount more);
  Outcome check_limits(const OwnedMessage& content, const Queues& queues);
  void add_need(Need& need, const Queues& queues, std::size_t size, bool kept) const;
  Outcome check_room(const Need& need);
  Outcome check_room(const Queues& queues, std::size_t size, bool kept);
  // The same for a message. If true, queues may be gone, and it must be routed again.
  bool make_room(const Queues& reached, std::size_t size);
  // Null if all are empty.
  Queue* largest_ungranted();
  // Frees what dropped queues have left in memory. False if that does not make the room.
  bool reclaim(std::size_t bytes);
  void evict(Queue& queue);
  void publish(core::ClientId publisher, const core::User* sender, const OwnedMessage& content,
               const PublishOptions& options, bool kept);
  // It may move from `content` unless that is kept.
  void place(OwnedMessage& content, const Queues& queues, const PublishOptions& options, bool kept);
  void bury(DeadLetter& casualty, std::vector<std::string>& warnings);
  // For those of these queues that dead-letter what they reject. Refuses if that takes room which
  // is not there.
  Outcome pass_on_rejected(const OwnedMessage& content, const Queues& rejecting);
  Burial plan_burial(const OwnedMessage& content, const Queues& from, Death::Reason reason,
                     std::vector<std::string>& warnings);
  // Null if its exchange is missing.
  const Routing::Routes* route(Hop& hop, const OwnedMessage& original,
                               std::vector<std::string>& warnings);
  // Whether the queue will take a copy. If not, the burial says what follows from that.
  bool offer(Burial& burial, Queue& queue, const Envelope& envelope, std::size_t bytes);
  bool must_wait_for_next_group(const Burial& burial) const;
  bool may_bury(const Queue& from, const Burial& burial);
  void carry_out(OwnedMessage content, const Burial& burial);

  Catalog& catalog_;
  Dispatcher& dispatcher_;
  BufferedStore& disk_;
  BufferedStore& memory_;
  Events& events_;
  const Time& now_;
  const std::function<void(std::string_view)>& warn_;
  const FieldsReader read_fields_;
  Routing routing_;
  const std::size_t memory_limit_;
  const UserFinder find_user_;
  const std::function<bool()> are_backlogs_full_;
  const PublishOptions no_options_{};
  // Of publishes for both a shared store and queues in memory: those of this group, and those whose
  // copies in memory were undone, with the time until which a repeat may come.
  std::vector<std::string> mixed_ids_;
  std::map<std::string, Time> doubtful_ids_;
  std::deque<OwnedMessage> dead_letters_;
  std::size_t dead_letter_bytes_ = 0;  // Of those.
  std::size_t live_bytes_ = 0;         // Of the dead letters that this group has published.
};

}  // namespace holler::engine
