#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "broker/engine/dispatch/dispatcher.h"
#include "broker/engine/publish/placement.h"

namespace holler::engine {

// How long a publish's id is remembered.
constexpr Duration kRememberIds = std::chrono::minutes(10);

// Puts a message that has been admitted into its queues and its history, and sends it to
// subscribers. Each lane has one. That of the durable lane reserves room for copies in memory, and
// appends them only once its commit has succeeded, so a message that is refused is stored nowhere.
class JobWriter {
 public:
  JobWriter(Lane& lane, Lane& memory, Dispatcher& dispatcher)
      : lane_(lane), memory_(memory), dispatcher_(dispatcher) {}

  // `message` must last until the lane's store is flushed, and may be moved from unless it is for
  // no queue. `id`, unless it is empty, is to be remembered in the store in memory. Returns its seq
  // in history, or 0. On a shared store that is known only if the message wants its outcome.
  std::uint64_t write(OwnedMessage& message, const Placement& placement, ClientId publisher,
                      std::string id = {});

  // Appends one job, which may have been delivered on another broker before.
  static void store(Queue& queue, const OwnedMessage& message, std::uint32_t attempts);

  // For the durable lane.
  // Whether copies in memory with this id wait for the commit.
  bool has_deferred(NamespaceIndex ns, const std::string& id) const {
    return !deferred_ids_.empty() && deferred_ids_.contains({ns, id});
  }
  void committed();
  void roll_back();

 private:
  struct Deferred {
    OwnedMessage message;
    std::vector<Queue*> queues;
    std::string id;
  };

  std::uint64_t send_to_subscribers(const OwnedMessage& message, const Placement& placement,
                                    ClientId publisher);
  void append(Queue& queue, OwnedMessage& message, bool may_move);

  Lane& lane_;
  Lane& memory_;
  Dispatcher& dispatcher_;
  std::vector<Deferred> deferred_;
  std::set<NameInNamespace> deferred_ids_;
};

}  // namespace holler::engine
