#pragma once

#include <cstdint>
#include <memory>
#include <unordered_set>
#include <vector>

#include "broker/engine/api/events.h"

namespace holler::engine {

// How far a command has come that may take several groups.
struct Progress {
  std::uint64_t count = 0;
  std::uint64_t committed = 0;  // Of that count.
  std::vector<EntryFailure> failures;
  std::size_t lost_copies = 0;
  // For a purge or a redrive: its queue, and the mark that later jobs are behind.
  bool is_durable = false;
  QueueId queue = 0;
  store::JobStore::Mark before = 0;
  bool durable_part_done = false;  // For a command that has a part in each lane.
};

// A command inside the engine.
struct Task {
  // Moves what it has done so far into `to`.
  void report(Answer& to);
  // The answer if it can go no further.
  Answer refused(const Error& error);
  void add_deliveries_to(std::unordered_set<DeliveryId>& settled) const;

  Submission submission;
  std::uint64_t sequence = 0;     // Counts all submissions.
  std::uint64_t wait_number = 0;  // Counts tasks as they first wait in BlockedClients.
  Progress progress;
  std::unique_ptr<Answer> answer;  // It is over, but has not been answered.
  bool has_new_rights = false;     // Its user has changed since a shard permitted it.
  bool must_not_wait = false;      // Its scope is closing.
};

// Turns an answer into a refusal that counts only what earlier commits have done.
void undo(Answer& answer, const Error& error);

}  // namespace holler::engine
