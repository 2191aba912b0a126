#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "client/src/future_state.h"

namespace holler::detail {

// One Publish or Settle frame, from its first item (a message or a job) until the broker's Result.
struct PendingFrame {
  enum class Kind {
    kPublish,
    kIdempotentPublish,  // Every message has an id, so the frame can be sent again.
    kSettle,
  };

  struct Confirmation {
    std::uint32_t index;
    std::shared_ptr<FutureState> state;
  };

  // Counts one more item from the calling thread. `confirmation` is null if it has no future.
  void add(std::shared_ptr<FutureState> confirmation) {
    if (confirmation) confirmations.push_back({items, std::move(confirmation)});
    ++items;
    const std::thread::id self = std::this_thread::get_id();
    if (std::ranges::find(threads, self) == threads.end()) threads.push_back(self);
  }

  Kind kind = Kind::kPublish;
  std::uint64_t id = 0;
  std::uint64_t connection = 0;  // For a Settle: the one that delivered its jobs.
  std::string bytes;             // Kept until it is sent or, if idempotent, until it is answered.
  // By the wall clock, because the steady clock stops while a machine sleeps.
  std::optional<std::chrono::system_clock::time_point> first_sent;
  std::size_t cost = 0;  // Bytes counted against the send buffer.
  std::uint32_t items = 0;
  std::vector<Confirmation> confirmations;  // Sorted by index.
  std::vector<std::thread::id> threads;     // Those that added items.
  std::shared_ptr<void> while_unsent;       // For a Settle; see Lease::renew_until_sent().
};

}  // namespace holler::detail
