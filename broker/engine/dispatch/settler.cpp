#include "broker/engine/dispatch/settler.h"

#include <algorithm>
#include <utility>

#include "broker/engine/dispatch/last_attempt.h"
#include "broker/engine/lane/namespace_caps.h"

namespace holler::engine {
namespace {

constexpr Duration kLongestBackoff = std::chrono::minutes(5);
// Deadlines are found by looking at every held job, so not more often than this.
constexpr Duration kDeadlineInterval{50};

// The last errors of jobs that the broker takes back.
constexpr std::string_view kDeadlineError = "its worker did not settle it within the deadline";
constexpr std::string_view kTakenBackError = "its worker's broker lost touch with its queue";
// It stands for a worker's error that there is no room for.
constexpr std::string_view kErrorNotKept = "(no room)";

// A job cannot be refused its retry, so in a full store or namespace it is the error that gives
// way.
std::string_view error_to_keep(Queue& queue, std::string_view error) {
  if (error.size() <= kErrorNotKept.size() || queue.is_remote()) return error;
  const auto fits = [&](const core::Namespace* capped) {
    return has_room_for({queue.lane, error.size(), capped, /*replaces=*/true});
  };
  BufferedStore& store = queue.store();
  if (!store.is_usable()) return error;
  if (!fits(queue.parent) || !(store.has_room(error.size()) || fits(nullptr))) return kErrorNotKept;
  store.count(queue.ns(), error.size());
  return error;
}

Duration backoff_after(const QueueSpec::Retry& retry, std::uint32_t attempt) {
  return std::min(retry.backoff * (1 << std::min(attempt - 1, 20U)),
                  std::max(kLongestBackoff, retry.backoff));
}

}  // namespace

std::vector<EntryFailure> Settler::settle(const Lane& lane, ClientId client,
                                          const Settle& command) {
  std::vector<EntryFailure> failures;
  Worker* worker = workers_.find(client);
  for (std::size_t index = 0; index < command.deliveries.size(); ++index) {
    const DeliveryId delivery = command.deliveries[index];
    if (worker != nullptr && !worker->requeued.empty()) worker->requeued.erase(delivery);
    const auto job = worker != nullptr ? worker->held.find(delivery) : Workers::Iterator();
    if (worker == nullptr || job == worker->held.end() || job->second.may_not_be_settled ||
        job->second.is_settling) {
      if (command.is_unconfirmed) continue;
      failures.push_back({index, Error{ErrorCode::kNoJob,
                                       "this connection holds no job with that id; it may have "
                                       "passed its deadline, or have been taken back"}});
    } else if (job->second.queue->lane == &lane || command.action == Settle::Action::kTouch ||
               command.action == Settle::Action::kDetach) {
      apply(*worker, job, command);
    } else {
      job->second.is_settling = true;
      deferring_clients_.insert(client);
      deferred_.push_back(
          {client,
           delivery,
           {{}, command.action, command.delay, command.is_unconfirmed, command.error}});
    }
  }
  return failures;
}

Refusal Settler::settle_claim(const SettleClaim& command, const Submission& from) {
  const UserPtr& user = from.user;
  Worker* worker = command.receipt.broker == 0 ? workers_.find(command.receipt.client) : nullptr;
  const auto job =
      worker != nullptr ? worker->held.find(command.receipt.delivery) : Workers::Iterator();
  if (worker == nullptr || job == worker->held.end() || !job->second.claimant ||
      job->second.is_settling || job->second.queue->ns() != from.ns) {
    return claim_has_ended();
  }
  if (user && !user->rights.may_use_queue(job->second.queue->name)) {
    return core::denial(user.get(), "use the queue of that job");
  }
  job->second.queue->last_polled = job->second.queue->lane->now;
  apply(*worker, job, command.settle);
  return std::nullopt;
}

void Settler::end_claim(const Queue& queue, LastingId id) {
  for (auto& [client, worker] : workers_.all()) {
    const auto job = std::ranges::find_if(worker.held, [&](const auto& each) {
      return each.second.queue == &queue && each.second.lasting_id == id;
    });
    if (job == worker.held.end()) continue;
    if (job->second.is_detached && !job->second.is_settling) {
      release(worker, job, {.action = Settlement::Action::kReturn});
    }
    return;
  }
}

bool Settler::has_durable_job(ClientId client, const Settle& command) {
  const Worker* worker = workers_.find(client);
  return worker != nullptr && std::ranges::any_of(command.deliveries, [&](DeliveryId delivery) {
           const auto job = worker->held.find(delivery);
           return job != worker->held.end() ? job->second.queue->is_durable()
                                            : workers_.has_uncommitted_releases(client);
         });
}

void Settler::end_durable_group(bool is_committed) {
  deferring_clients_.clear();
  for (const auto& [client, delivery, command] : std::exchange(deferred_, {})) {
    Worker* worker = workers_.find(client);
    if (worker == nullptr) continue;
    const auto job = worker->held.find(delivery);
    if (job == worker->held.end()) continue;  // Its queue was dropped meanwhile.
    job->second.is_settling = false;
    if (is_committed || command.is_unconfirmed) apply(*worker, job, command);
  }
}

// A job whose queue was deleted counts as settled.
Refusal Settler::check_held(ClientId client, const Settle& command) {
  const Worker* worker = workers_.find(client);
  const auto has_gone_back = [&](DeliveryId delivery) {
    const auto job = worker->held.find(delivery);
    return job == worker->held.end() ? worker->requeued.contains(delivery)
                                     : job->second.may_not_be_settled;
  };
  if (worker == nullptr || std::ranges::none_of(command.deliveries, has_gone_back)) {
    return std::nullopt;
  }
  return Error{ErrorCode::kNoJob,
               "a message that this settles has gone back to its queue, so nothing was committed"};
}

std::size_t Settler::room_freed(ClientId client, const std::vector<Settle>& commands, Lane& lane,
                                std::size_t enough) {
  const Worker* worker = workers_.find(client);
  if (worker == nullptr) return 0;
  std::size_t freed = 0;
  for (const Settle& command : commands) {
    for (const DeliveryId delivery : command.deliveries) {
      const auto held = worker->held.find(delivery);
      if (freed >= enough || held == worker->held.end()) continue;
      const Queue& queue = *held->second.queue;
      const bool is_discarded =
          command.action == Settle::Action::kDeadLetter &&
          queue.spec().dead_letters.target == QueueSpec::DeadLetters::Target::kDiscard;
      if (queue.lane != &lane || queue.is_remote() ||
          (command.action != Settle::Action::kAck && !is_discarded)) {
        continue;
      }
      if (const auto job = lane.store.read(queue.id, held->second.job)) {
        freed += BufferedStore::room_for(job->message.size(), 1);
      }
    }
  }
  return freed;
}

void Settler::forbid_settling(ClientId client, ScopeId scope) {
  Worker* worker = workers_.find(client);
  if (worker == nullptr || scope == 0) return;
  for (auto& [delivery, job] : worker->held) job.may_not_be_settled |= job.scope == scope;
}

void Settler::close(const Lane& lane, ClientId client, std::optional<ScopeId> scope, bool orderly,
                    LastSent last_sent) {
  Worker* worker = workers_.find(client);
  if (worker == nullptr) return;
  const auto is_closed = [&](const auto& each) {
    return each.queue->lane == &lane && scope.value_or(each.scope) == each.scope;
  };
  const DeliveryId last_seen = lane.is_durable ? last_sent.durable : last_sent.in_memory;
  for (auto job = worker->held.begin(); job != worker->held.end();) {
    if (!is_closed(job->second) || (job->second.is_detached && job->first <= last_seen)) {
      ++job;
    } else if (job->first > last_seen ||
               (orderly && !job->second.queue->spec().retry.counts_orderly_return)) {
      job = release(*worker, job, {.action = Settlement::Action::kReturn});
    } else {
      job = retry(*worker, job, Duration(0), kClosedError);
    }
  }
  for (auto next = worker->consumers.begin(); next != worker->consumers.end();) {
    if (Consumer& consumer = *next++; is_closed(consumer)) workers_.remove_consumer(consumer);
  }

  if (lane.is_durable) return;  // The memory lane's part follows.
  if (!scope) {
    worker->has_left = worker->has_detached_jobs();
    workers_.set_paused(client, false, lane.now);
    workers_.erase(*worker);
    return;
  }
  worker->limits.erase(*scope);
  std::erase_if(worker->requeued, [&](const auto& job) { return job.second == *scope; });
}

void Settler::take_back(const std::function<bool(const Queue&)>& is_chosen) {
  for (auto& [id, worker] : workers_.all()) {
    for (auto job = worker.held.begin(); job != worker.held.end();) {
      const Queue& queue = *job->second.queue;
      if (!is_chosen(queue)) {
        ++job;
        continue;
      }
      if (job->second.scope != 0) worker.requeued[job->first] = job->second.scope;
      job = queue.spec().retry.counts_orderly_return
                ? retry(worker, job, Duration(0), kTakenBackError)
                : release(worker, job, {.action = Settlement::Action::kReturn});
    }
  }
}

void Settler::enforce_deadlines(Lane& lane, const PendingSettlements& find_pending) {
  Time& next = lane.next_deadline;
  if (next > lane.now) return;
  next = Time::max();
  std::optional<std::unordered_set<DeliveryId>> pending;
  const auto is_overdue = [&](DeliveryId delivery, const HeldJob& job) {
    if (job.deadline > lane.now || job.is_settling) return false;
    // It is not the client's fault if its ack waits in the broker.
    if (!pending) pending = find_pending();
    return !pending->contains(delivery);
  };
  for (auto& [id, worker] : workers_.all()) {
    if (is_remote_client(id)) continue;  // Its own broker sees to its deadlines.
    for (auto job = worker.held.begin(); !worker.paused_since && job != worker.held.end();) {
      if (job->second.queue->lane != &lane) {
        ++job;
      } else if (is_overdue(job->first, job->second)) {
        job = time_out(worker, job);
      } else {
        next = std::min(next, (job++)->second.deadline);
      }
    }
  }
  next = std::max(next, lane.now + kDeadlineInterval);
}

Workers::Iterator Settler::time_out(Worker& worker, Workers::Iterator job) {
  const HeldJob& held = job->second;
  count_activity(worker, *held.queue, held.consumer, &Activity::failed);
  if (held.scope != 0) worker.requeued[job->first] = held.scope;
  if (held.closes_scope_at_deadline) {
    workers_.stop_deliveries(worker.id, held.scope);
    held.queue->lane->events.push_back(
        {worker.id, ScopeTimedOut{held.scope, held.queue->name, held.time_to_settle}});
  }
  return retry(worker, job, std::nullopt, kDeadlineError);
}

void Settler::apply(Worker& worker, Workers::Iterator job, const Settle& command) {
  Queue& queue = *job->second.queue;
  std::string_view error;
  if (!command.error.empty()) {
    const DeliveryId delivery = job->first;
    error = error_to_keep(queue, command.error);
    job = worker.held.find(delivery);  // The memory lane may have run while the store was asked.
    if (job == worker.held.end()) return;
  }
  Consumer* consumer = job->second.consumer;
  Settle::Action action = command.action;
  // A job in a dead-letter queue has nowhere further to go.
  if (action == Settle::Action::kDeadLetter && queue.spec().is_dead_letter_queue()) {
    action = Settle::Action::kRetry;
  }
  switch (action) {
    case Settle::Action::kAck:
      count_activity(worker, queue, consumer, &Activity::acknowledged);
      release(worker, job, {.action = Settlement::Action::kRemove});
      break;
    case Settle::Action::kReturn:
      release(worker, job, {.action = Settlement::Action::kReturn});
      break;
    case Settle::Action::kTouch:
      job->second.restart_deadline();
      break;
    case Settle::Action::kDetach:
      job->second.is_detached = job->second.claimant && workers_.may_detach();
      break;
    case Settle::Action::kDeadLetter:
      count_activity(worker, queue, consumer, &Activity::failed);
      dead_letter(worker, job, Death::Reason::kRejected, error);
      break;
    case Settle::Action::kRetry:
      count_activity(worker, queue, consumer, &Activity::failed);
      retry(worker, job, command.delay, error);
      break;
  }
}

Workers::Iterator Settler::retry(Worker& worker, Workers::Iterator job,
                                 std::optional<Duration> delay, std::string_view error) {
  if (job->second.queue->is_remote())
    return settle_at_home(worker, job, {Settle::Action::kRetry, delay, error});
  const QueueSpec::Retry& retry = job->second.queue->spec().retry;
  const std::uint32_t attempt = job->second.attempt;
  if (error == kClosedError && attempt == retry.max_attempts && !job->second.runs_alone &&
      is_last_attempt(*job->second.queue, attempt)) {
    error = kClosedBesideOthersError;
  } else if (retry.max_attempts != 0 && attempt >= retry.max_attempts) {
    return dead_letter(worker, job, Death::Reason::kOutOfAttempts, error);
  }
  return release(worker, job,
                 {.action = Settlement::Action::kRetry,
                  .delay = delay.value_or(backoff_after(retry, attempt)),
                  .error = error});
}

Workers::Iterator Settler::dead_letter(Worker& worker, Workers::Iterator job, Death::Reason reason,
                                       std::string_view error) {
  if (job->second.queue->is_remote())
    return settle_at_home(worker, job, {Settle::Action::kDeadLetter, {}, error});
  dead_letters_.add({job->second.queue, job->second.job, job->second.bytes, reason}, error);
  return workers_.release(worker, job);
}

Workers::Iterator Settler::release(Worker& worker, Workers::Iterator job, Settlement settlement) {
  if (job->second.queue->is_remote()) {
    const bool is_done = settlement.action == Settlement::Action::kRemove;
    return settle_at_home(worker, job, {is_done ? Settle::Action::kAck : Settle::Action::kReturn});
  }
  settlement.job = job->second.job;
  job->second.queue->settle(settlement);
  return workers_.release(worker, job);
}

Workers::Iterator Settler::settle_at_home(Worker& worker, Workers::Iterator job,
                                          const Outcome& outcome) {
  workers_.homes().settle(worker.id, job->second, outcome);
  return workers_.release(worker, job);
}

}  // namespace holler::engine
