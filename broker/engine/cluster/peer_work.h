#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "broker/engine/cluster/name_claims.h"
#include "broker/engine/cluster/peer_links.h"
#include "broker/engine/cluster/publish_round.h"
#include "broker/engine/lane/lane.h"
#include "broker/engine/schedule/task.h"

namespace holler::engine {

// What one task has under way with other brokers.
struct PeerWork {
  enum class Step : std::uint8_t { kNone, kAwaitEffect, kPingHomes, kAskForHolders };

  std::optional<NameClaims::Claim> claim;
  std::vector<CallPtr> calls;
  Step after_commit = Step::kNone;  // Before the answer to a command of the durable lane.
  bool has_declared = false;        // It has declared something, and all peers must learn of that.

  // For a command that goes to a queue's home.
  bool was_forwarded = false;
  bool was_sent_back = false;  // The home no longer has the queue.
  bool may_have_run = false;   // A try ended with no reply.
  bool is_answered = false;

  // For a Publish.
  std::optional<PublishRound> round;
  Refusal refusal_after_commit;        // It ends the batch.
  std::size_t round_limit = SIZE_MAX;  // Small after a round that a peer cut short.
};

inline PeerWork& work_of(Task& task) {
  if (!task.peer_work) task.peer_work = std::make_shared<PeerWork>();
  return *task.peer_work;
}

// The task runs again once `condition` holds.
inline Obstacle wait_until(Task& task, std::function<bool()> condition) {
  task.until = std::move(condition);
  return {.retry = Obstacle::Retry::kAfterPeers};
}

inline Obstacle wait_for(Task& task, std::vector<CallPtr> calls) {
  return wait_until(
      task, [calls = std::move(calls)] { return std::ranges::all_of(calls, &Call::has_ended); });
}

// Sends the question on each open link. If there is any, the task runs again with the replies
// in its work's calls.
inline Obstacle ask_all_peers(Task& task, PeerLinks& links, const peer::Item& question) {
  std::vector<CallPtr>& calls = work_of(task).calls;
  calls.clear();
  for (const BrokerId peer : links.peers()) {
    if (!links.is_open(peer)) continue;
    links.send(calls.emplace_back(links.make_call(peer))).MergeFrom(question);
  }
  return calls.empty() ? Obstacle() : wait_for(task, calls);
}

// While a link opens, this broker may lack some of that peer's declarations. Without a transport
// it has to go by those that it knows.
inline Obstacle await_declarations(Task& task, const PeerLinks& links) {
  const auto may_go_on = [&links] { return !links.is_connected() || links.is_up_to_date(); };
  return may_go_on() ? Obstacle() : wait_until(task, may_go_on);
}

inline Obstacle await_links(Task& task, const PeerLinks& links) {
  return wait_until(task, [&links] { return links.is_cut_off() || links.has_all_links(); });
}

}  // namespace holler::engine
