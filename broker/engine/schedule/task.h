#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <unordered_set>
#include <utility>
#include <vector>

#include "broker/engine/api/events.h"

namespace holler::engine {

// How far a command has come that may take several groups.
struct Progress {
  std::uint64_t count = 0;
  std::uint64_t committed = 0;  // Of that count.
  std::vector<EntryFailure> failures;
  std::vector<PublishOutcome> outcomes;

  // For a purge or a redrive: its queue, and a mark that leaves out jobs which are added later.
  bool is_durable = false;
  QueueId queue = 0;
  store::JobStore::Mark mark = 0;
  bool durable_part_done = false;  // For a command that has a part in each lane.
  // For a command that involves other brokers. It goes on in the memory lane if either is set.
  bool needs_memory_lane = false;
  bool awaits_remote_copies = false;  // So some of `count` must not be confirmed yet.
};

struct PeerWork;

// A command inside the engine.
struct Task {
  // Moves it out. What is left has only its client.
  Task take() { return std::exchange(*this, {{submission.client}}); }
  // Moves what it has done so far into `to`.
  void report(Answer& to);
  // An answer that reports what it has done so far.
  Answer make_answer(Refusal refusal = {});
  // The same before it waits, if its command wants that and has done anything.
  std::optional<Answer> make_partial_answer() const;
  // Adds the deliveries that it settles.
  void add_deliveries_to(std::unordered_set<DeliveryId>& settled) const;

  Submission submission;
  std::uint64_t sequence = 0;     // Counts all submissions.
  std::uint64_t wait_number = 0;  // Counts tasks as they first wait in BlockedClients.
  Progress progress;
  std::unique_ptr<Answer> answer;  // Set if it has finished, and its answer is held back.
  std::shared_ptr<PeerWork> peer_work;
  std::function<bool()> until;       // It must not run again before this holds.
  bool is_answer_committed = false;  // No rollback changes that answer.
  bool has_new_rights = false;       // Its user has changed since a shard permitted it.
  bool is_shut_out = false;          // With those rights, it has none in its namespace.
  bool must_not_wait = false;        // Its scope is closing.
};

// Turns an answer into a refusal that counts only what earlier commits have done.
void refuse_after_rollback(Answer& answer, const Error& error);

}  // namespace holler::engine
