#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "client/src/future_state.h"
#include "client/src/receive/replay_position.h"

namespace holler::detail {

// The state of one subscription or consumer. The mutex of Subscriptions guards what is not atomic.
struct SubscriptionState {
  bool is_consumer() const { return prefetch != 0; }

  std::uint32_t number = 0;                // Identifies it in frames.
  std::string source;                      // A pattern, or the queue of a consumer.
  std::uint32_t prefetch = 0;              // Of a consumer.
  bool is_pool = false;                    // The consumer runs several jobs at once.
  std::optional<ReplayPosition> position;  // If it started in history.
  std::shared_ptr<FutureState> ready;      // The broker's first answer. Never changes.
  bool is_confirmed = false;               // `ready` has been set.
  bool is_deferred = false;                // It waits for its turn among the outbox's frames.
  std::shared_ptr<const Client::Callback> callback;  // Null for an inbox, and once cancelled.

  std::uint64_t last_seq = 0;  // Of the last message with history.
  // After a move: the old broker has delivered up to this seq, and the new one may repeat those.
  std::uint64_t repeats_until_seq = 0;
  std::deque<BatchCursor> inbox;
  std::condition_variable inbox_changed;
  std::optional<Error> end;  // Why nothing more will come.
  std::atomic<bool> cancelled = false;
  std::atomic<std::uint64_t> gaps = 0;
};

}  // namespace holler::detail
