#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/queue/catalog.h"
#include "broker/queue/dispatcher.h"
#include "broker/queue/routing.h"

namespace holler::queue {

// Room that a message needs, and that a store does not have.
struct Shortage {
  Vault* vault = nullptr;
  std::size_t bytes = 0;
};

// A user's rights as they are now, or null if there is no such user.
using UserFinder = std::function<std::shared_ptr<const core::User>(std::string_view name)>;

// Stores a message in every queue and history that it reaches, or in none. What it is given must
// last until the commit, and may have been moved from once it is taken.
class Intake {
 public:
  struct Outcome {
    core::Refusal refusal;
    std::optional<Shortage> shortage;  // If it is refused only for now.
    std::uint64_t takers = 0;
    bool is_too_large = false;  // For the memory that queues have, however empty they are.
  };
  struct Parts {
    Catalog& catalog;
    Dispatcher& dispatcher;
    Vault& disk;
    Vault& memory;
    Events& events;
    const Time& now;
    const std::function<void(std::string_view)>& warn;
  };

  Intake(const Parts& parts, FieldsReader read_fields, std::size_t memory_limit,
         UserFinder find_user)
      : catalog_(parts.catalog),
        dispatcher_(parts.dispatcher),
        disk_(parts.disk),
        memory_(parts.memory),
        events_(parts.events),
        now_(parts.now),
        warn_(parts.warn),
        routing_(parts.catalog, read_fields),
        memory_limit_(memory_limit),
        find_user_(std::move(find_user)) {}

  Outcome take(const Command& command, Publish& order);
  Outcome take(const Command& command, Send::Letter& letter);
  // Only for queues in memory, each on its own, that its user may send to. Returns how many had no
  // room.
  std::size_t relay(Publish& order);
  // Gives the dispatcher's casualties to their dead-letter exchanges. Returns what to warn of.
  std::vector<std::string> bury();
  // Drops ungranted queues that hold jobs, the largest first, until memory has that much room.
  void make_room(std::size_t bytes);
  // What the id of a publish is remembered as.
  static std::string fingerprint(const Publish& order);
  // After a commit or a rollback.
  void end_group() { dead_letters_.clear(); }

 private:
  using Queues = std::vector<Queue*>;

  bool is_durable(const Queues& queues, bool kept) const;
  Outcome check_limits(const Content& content, const Queues& queues);
  Outcome check_room(const Queues& queues, std::size_t size, bool kept);
  // The same for a message. If true, queues may be gone, and it must be routed again.
  bool make_room(const Queues& reached, std::size_t size);
  // Null if all are empty.
  Queue* largest_ungranted();
  // Frees what dropped queues have left in memory. False if that does not make the room.
  bool reclaim(std::size_t bytes);
  void evict(Queue& queue);
  void publish(core::ClientId publisher, const core::User* sender, const Content& content,
               const PublishOptions& options, bool kept);
  // It may move from `content` unless that is kept.
  void place(Content& content, const Queues& queues, const PublishOptions& options, bool kept);
  // False if it must be tried again later.
  bool bury(Casualty& casualty, std::vector<std::string>& warnings);
  // For those of these queues that dead-letter what they reject.
  void pass_on_rejected(const Content& content, const Queues& rejecting);
  bool has_room_for_dead(const Casualty& casualty, const Content& content, const Queues& queues,
                         bool kept);

  Catalog& catalog_;
  Dispatcher& dispatcher_;
  Vault& disk_;
  Vault& memory_;
  Events& events_;
  const Time& now_;
  const std::function<void(std::string_view)>& warn_;
  Routing routing_;
  const std::size_t memory_limit_;
  const UserFinder find_user_;
  const PublishOptions no_options_{};
  std::deque<Content> dead_letters_;
  // Of rejected messages, since the casualties were last buried.
  std::size_t extra_copy_bytes_ = 0;
  std::size_t dropped_copies_ = 0;
};

}  // namespace holler::queue
