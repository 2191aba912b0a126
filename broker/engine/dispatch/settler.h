#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <unordered_set>
#include <vector>

#include "broker/engine/dispatch/dead_letters.h"
#include "broker/engine/dispatch/workers.h"

namespace holler::engine {

// Ends the holds on jobs: when a client settles them, when their deadlines pass, or when the client
// goes.
class Settler {
 public:
  // The deliveries that clients have settled in commands which have not run yet.
  using PendingSettlements = std::function<std::unordered_set<DeliveryId>()>;

  Settler(Workers& workers, DeadLetters& dead_letters)
      : workers_(workers), dead_letters_(dead_letters) {}

  // Returns the failures. In the durable lane, jobs in memory are settled only when its group ends.
  std::vector<EntryFailure> settle(const Lane& lane, ClientId client, const Settle& command);
  // The job must be of this lane.
  Refusal settle_claim(const SettleClaim& command, const Submission& from);
  // Puts the job back if it is held under a receipt of this broker. Called in the queue's lane.
  void end_claim(const Queue& queue, LastingId id);
  bool has_durable_job(ClientId client, const Settle& command);
  bool has_deferred(ClientId client) const { return deferring_clients_.contains(client); }
  void end_durable_group(bool is_committed);

  // For a transaction: refuses if any of these jobs has gone back to its queue.
  Refusal check_held(ClientId client, const Settle& command);
  // The room that these would free in the lane's store, counted until it is `enough`.
  std::size_t room_freed(ClientId client, const std::vector<Settle>& commands, Lane& lane,
                         std::size_t enough);

  // The jobs that the scope holds now can no longer be settled, but only go back when it closes.
  void forbid_settling(ClientId client, ScopeId scope);
  // Puts back the client's jobs in this lane and cancels its consumers there, for one scope or all.
  void close(const Lane& lane, ClientId client, std::optional<ScopeId> scope, bool orderly,
             LastSent last_sent);

  // Puts back all jobs that are held of these queues, as an orderly close would. Their clients are
  // not told, and can no longer settle them.
  void take_back(const std::function<bool(const Queue&)>& is_chosen);
  void enforce_deadlines(Lane& lane, const PendingSettlements& find_pending);

 private:
  struct Deferred {
    ClientId client;
    DeliveryId delivery;
    Settle command;  // Without its deliveries.
  };

  void apply(Worker& worker, Workers::Iterator job, const Settle& command);
  // These return the next job.
  Workers::Iterator time_out(Worker& worker, Workers::Iterator job);
  Workers::Iterator retry(Worker& worker, Workers::Iterator job, std::optional<Duration> delay,
                          std::string_view error);
  Workers::Iterator dead_letter(Worker& worker, Workers::Iterator job, Death::Reason reason,
                                std::string_view error);
  Workers::Iterator release(Worker& worker, Workers::Iterator job, Settlement settlement);
  Workers::Iterator settle_at_home(Worker& worker, Workers::Iterator job, const Outcome& outcome);

  Workers& workers_;
  DeadLetters& dead_letters_;
  std::vector<Deferred> deferred_;
  std::unordered_set<ClientId> deferring_clients_;
};

}  // namespace holler::engine
