#include "broker/engine/dispatch/dispatcher.h"

#include <algorithm>
#include <utility>

#include "broker/engine/dispatch/auto_delete.h"
#include "broker/engine/dispatch/last_attempt.h"
#include "broker/engine/dispatch/standby.h"
#include "broker/engine/dispatch/turns.h"

namespace holler::engine {
namespace {

constexpr OutputBudget::Use kForJobs = OutputBudget::Use::kJobs;
constexpr Amount kMaxClaim{4096, 4 * core::kMiB};
constexpr Duration kWaitForFewerHeld{100};
constexpr Duration kWaitForReserve{20};

constexpr std::string_view kBrokerDiedError =
    "the broker stopped, or lost its store, while a worker held it";

}  // namespace

OwnedMessage with_reason(Job job) {
  if (!job.reason.empty()) {
    std::string header;
    core::append_header(header, {"dead-reason", job.reason});
    job.message.headers.insert(0, header);
  }
  return std::move(job.message);
}

void Dispatcher::dispatch(Lane& lane) {
  QueueSchedule& schedule = lane.schedule;
  schedule.wake_due(lane.now);
  workers_.wake_queues();
  while (schedule.has_output_waiters() && !lane.work.has_delivered_enough() &&
         lane.output.ask(kForJobs)) {
    serve(schedule.take_output_waiter(), /*is_next_for_output=*/true);
  }
  // Those that are woken again meanwhile wait for the next group, behind any that are left.
  for (auto left = schedule.ready_count(); left > 0 && !lane.work.has_delivered_enough(); --left) {
    serve(schedule.take_ready());
  }
  if (schedule.has_output_waiters()) lane.output.wait(kForJobs);
}

void Dispatcher::serve(Queue& queue, bool is_next_for_output) {
  if (!queue.store().is_usable()) return;
  Queue::Hints& hints = queue.hints;
  if (queue.is_remote()) {
    if (std::exchange(hints.may_have_jobs, false)) queue.lane->queues_to_forward.insert(queue.id);
    return;
  }
  if (hints.next_due <= queue.lane->now) {
    hints.next_due = Time::max();
    hints.may_have_jobs = true;
  }
  end_turn_if_due(queue);
  // No job goes out while one that has outlived its ttl might be ahead of it.
  if (expire_all(queue, workers_) && hints.may_have_jobs && !queue.is_paused()) {
    deliver_waiting(queue, is_next_for_output);
  }
  if (queue.is_paused()) workers_.set_wants_idle_worker(queue, false);
  trim_head(queue, dead_letters_);
  hints.last_served = queue.lane->now;
  const Time next_check = check_auto_delete(queue);
  queue.lane->schedule.wake_at(queue,
                               std::min({hints.next_due, hints.next_expiry, hints.head_expiry,
                                         hints.turns.others_until, next_check}));
}

void Dispatcher::deliver_waiting(Queue& queue, bool is_next_for_output) {
  Lane& lane = *queue.lane;
  if (workers_.holds_left() == 0) {
    queue.hints.next_due = lane.now + kWaitForFewerHeld;
    return;
  }
  const Amount wanted = demand_beside_other_brokers(queue);
  if (wanted.count == 0) return;
  if (is_next_for_output && lane.output.ask(kForJobs)) {
    claim_and_deliver(queue, {wanted.count, std::min(wanted.bytes, lane.output.left())},
                      /*only_small=*/false);
    return;
  }

  lane.schedule.wait_for_output(queue);
  // Only idle consumers get the reserve. Slow ones would keep it used up, and large jobs would
  // never go.
  const Amount small_demand =
      queue.hints.has_large_head ? Amount() : demand(queue, /*only_idle=*/true);
  if (small_demand.count == 0) return;
  if (lane.output.has_reserve()) {
    claim_and_deliver(queue,
                      {std::min(small_demand.count, wanted.count),
                       std::min(small_demand.bytes, OutputBudget::kSmall)},
                      /*only_small=*/true);
  } else {
    queue.hints.next_due = std::min(queue.hints.next_due, lane.now + kWaitForReserve);
  }
}

// A shared store tells each broker, once a second, of the jobs that nobody has claimed.
Amount Dispatcher::demand_beside_other_brokers(Queue& queue) const {
  if (!try_to_activate(queue)) {
    queue.hints.may_have_jobs = false;
    return {};
  }
  const std::optional<std::int32_t> outranking = outranking_priority(queue, workers_);
  Amount wanted = demand(queue, /*only_idle=*/false);
  if (!outranking) {
    wanted.count = limit_to_own_turn(queue, wanted.count);
  } else if (const std::size_t own = demand(queue, /*only_idle=*/false, *outranking).count;
             own < wanted.count) {
    wanted.count = std::max(own, count_leftovers(queue, wanted));
  }
  return wanted;
}

// How much the queue's consumers can take now.
Amount Dispatcher::demand(const Queue& queue, bool only_idle, std::int32_t least_priority) const {
  const std::size_t most =
      std::min({queue.hints.claim_limit, kMaxClaim.count, workers_.holds_left()});
  Amount total;
  for (const Consumer* consumer : queue.consumers) {
    if (total.count >= most || consumer->priority < least_priority) break;
    if (!workers_.can_take(*consumer) || (only_idle && consumer->held > 0)) continue;
    const std::size_t bytes = workers_.window_left(*consumer->worker);
    // The window limits the count too, or a consumer with no prefetch would claim many that go
    // back.
    total.count +=
        std::min(Workers::credit_of(*consumer), bytes / queue.hints.last_delivery_bytes + 1);
    total.bytes += bytes;
  }
  return {std::min(total.count, most), std::min(total.bytes, kMaxClaim.bytes)};
}

void Dispatcher::claim_and_deliver(Queue& queue, Amount most, bool only_small) {
  Queue::Hints& hints = queue.hints;
  auto claim = queue.store().claim(queue.id, most);
  std::size_t bytes = 0;
  for (const Job& job : claim.jobs) bytes += job.message.size();
  if (!claim.jobs.empty()) {
    hints.last_delivery_bytes = bytes / claim.jobs.size() + JobDelivery().memory_bytes();
  }
  if (claim.jobs.size() < most.count && bytes < most.bytes) {
    hints.may_have_jobs = hints.turns.is_catching_up = false;
    hints.next_due = claim.next_due.value_or(Time::max());
  } else {
    queue.wake();
  }

  // Once one job cannot be delivered, the rest go back too, which keeps their order.
  bool has_stopped = false;
  bool stopped_at_last_attempt = false;
  bool met_last_attempt = false;
  Verdict verdict = Verdict::kDeliver;
  for (Job& job : claim.jobs) {
    if (verdict < Verdict::kTooManyDeadLetters) verdict = check_claimed(queue, job, only_small);
    if (verdict >= Verdict::kTooManyDeadLetters) queue.put_back(job.id);
    if (verdict != Verdict::kDeliver) continue;
    const bool is_last = is_last_attempt(queue, job.attempts) &&
                         std::ranges::any_of(queue.consumers, [&](const Consumer* each) {
                           return runs_alone(queue, job, each->kind);
                         });
    met_last_attempt |= is_last;
    if (Consumer* consumer = has_stopped ? nullptr : next_consumer(queue, job)) {
      deliver(*consumer, std::move(job), /*was_fetched=*/false);
      continue;
    }
    if (!std::exchange(has_stopped, true)) stopped_at_last_attempt = is_last;
    queue.put_back(job.id);
  }
  workers_.set_wants_idle_worker(queue, stopped_at_last_attempt);
  // The queue is woken again when one of its dead letters leaves.
  if (verdict == Verdict::kTooManyDeadLetters) hints.may_have_jobs = false;
  // Many jobs tend to reach their last attempt together, and most of a large claim of them would be
  // read only to be put back.
  hints.claim_limit = met_last_attempt || verdict == Verdict::kTooManyDeadLetters
                          ? 1
                          : 2 * std::min(hints.claim_limit, kMaxClaim.count);
}

Dispatcher::Verdict Dispatcher::check_claimed(Queue& queue, Job& job, bool only_small) {
  queue.hints.has_large_head = false;
  if (const auto most = queue.spec().retry.max_attempts;
      most != 0 && job.attempts > most && !is_extra_attempt(queue, job)) {
    // The broker died during its last attempt.
    const std::string_view error = job.last_error.empty() ? kBrokerDiedError : "";
    dead_letters_.add(queue, std::move(job), Death::Reason::kOutOfAttempts, error);
    return Verdict::kDeadLettered;
  }
  // It may still go at the very end of its time, so that a ttl of 0 means now or never.
  const Time expiry = queue.expiry_of(job);
  queue.hints.may_expire_at_head |= expiry != Time::max();
  if (expiry < queue.lane->now) {
    if (dead_letters_.has_too_many_pending(queue)) return Verdict::kTooManyDeadLetters;
    dead_letters_.add(queue, std::move(job), Death::Reason::kExpired);
    return Verdict::kDeadLettered;
  }
  if (!only_small || job.message.size() <= OutputBudget::kSmall) return Verdict::kDeliver;
  queue.hints.has_large_head = true;
  queue.lane->work.bytes_delivered += job.message.size();
  return Verdict::kTooLarge;
}

std::optional<Answer> Dispatcher::get(ClientId client, Queue& queue, const Get& command,
                                      bool only_small) {
  Worker& worker = workers_.find_or_add(client);
  if (!command.no_ack && (worker.held.size() >= kMaxHeldPerClient || workers_.holds_left() == 0)) {
    return Answer{.refusal = Error{ErrorCode::kLimit, "too many jobs are held; settle some first"}};
  }
  if (!command.holder.empty()) worker.description = command.holder;
  queue.last_polled = queue.lane->now;
  note_use(queue);
  serve(queue);
  Consumer one_time_consumer{&worker, &queue, command.tag, 1, 0, command.scope, command.no_ack};
  if (queue.is_paused() || workers_.gets_no_more_jobs(one_time_consumer)) return Answer();
  if ((only_small && queue.hints.has_large_head) || !expire_all(queue, workers_)) {
    return std::nullopt;
  }

  for (std::size_t step = 0; step < kMaxClaim.count; ++step) {
    auto claim = queue.store().claim(queue.id, {1, 1});
    if (claim.jobs.empty()) return Answer();
    Job& job = claim.jobs.front();
    const Verdict verdict = check_claimed(queue, job, only_small);
    if (verdict == Verdict::kDeadLettered) {
      if (queue.lane->work.has_delivered_enough()) break;
      continue;
    }
    if (verdict != Verdict::kDeliver) {
      queue.put_back(job.id);
      return verdict == Verdict::kTooManyDeadLetters ? std::optional(Answer()) : std::nullopt;
    }
    const std::uint64_t remaining = queue.store().counts(queue.id).waiting;
    deliver(one_time_consumer, std::move(job), /*was_fetched=*/true);
    std::get<JobDelivery>(queue.lane->events.back().body).remaining = remaining;
    workers_.note_changed_in_store(queue);
    return Answer{.count = 1};
  }
  // With no room for more stuck dead letters, the same ones may be in the way for ever.
  return dead_letters_.can_keep_stuck(queue) ? std::nullopt : std::optional(Answer());
}

bool Dispatcher::deliver_directly(Queue& queue, OwnedMessage& message, bool may_move) {
  const auto next_is_no_ack = [&] {
    return !queue.consumers.empty() && !queue.is_remote() && !queue.is_paused() &&
           !queue.spec().has_single_active_consumer && queue.consumers.front()->priority == 0 &&
           queue.consumers.back()->priority == 0 &&
           queue.consumers[queue.next_consumer % queue.consumers.size()]->no_ack;
  };
  // The consumers may change while the store is asked.
  if (!next_is_no_ack() || shares_new_jobs(queue) || outranking_priority(queue, workers_) ||
      queue.store().size_at_most(queue.id).count > 0 || !next_is_no_ack()) {
    return false;
  }
  const std::size_t index = queue.next_consumer % queue.consumers.size();
  Consumer& consumer = *queue.consumers[index];
  if (!workers_.can_take(consumer) || queue.lane->schedule.has_output_waiters() ||
      !queue.lane->output.ask(kForJobs)) {
    return false;
  }
  queue.next_consumer = index + 1;
  may_move ? send(consumer, 1, std::move(message)) : send(consumer, 1, message);
  return true;
}

// The consumers with the highest priority that can take it have their turns.
Consumer* Dispatcher::next_consumer(Queue& queue, const Job& job) {
  const auto may_have_it = [&](const Consumer* consumer) {
    return workers_.can_take(*consumer) &&
           (consumer->worker->held.empty() || !runs_alone(queue, job, consumer->kind));
  };
  auto begin = queue.consumers.begin();
  for (auto end = begin; begin != queue.consumers.end(); begin = end) {
    end = std::ranges::upper_bound(queue.consumers, (*begin)->priority, std::greater(),
                                   &Consumer::priority);
    std::size_t& next =
        begin == queue.consumers.begin() ? queue.next_consumer : (*begin)->next_of_priority;
    const auto turn = begin + std::min(static_cast<std::ptrdiff_t>(next), end - begin);
    auto found = std::find_if(turn, end, may_have_it);
    if (found == end) {
      found = std::find_if(begin, turn, may_have_it);
      if (found == turn) continue;
    }
    next = static_cast<std::size_t>(found - begin) + 1;
    return *found;
  }
  return nullptr;
}

void Dispatcher::deliver(Consumer& consumer, Job job, bool was_fetched) {
  Queue& queue = *consumer.queue;
  HeldJob held{.queue = &queue,
               .job = job.id,
               .lasting_id = job.lasting_id,
               .attempt = job.attempts,
               .bytes = static_cast<std::uint32_t>(job.message.payload.size()),
               .scope = consumer.scope,
               .was_fetched = was_fetched,
               .runs_alone = runs_alone(queue, job, consumer.kind)};
  held.start(was_fetched ? nullptr : &consumer);
  queue.lane->work.bytes_delivered += job.message.size() + JobDelivery().memory_bytes();
  JobDelivery& sent = send(consumer, held.attempt, with_reason(std::move(job)));
  sent.lasting_id = held.lasting_id;
  sent.deadline = held.time_to_settle;
  const DeliveryId delivery = sent.delivery;
  if (consumer.no_ack) {
    queue.remove(held.job);
  } else {
    workers_.hold(*consumer.worker, delivery, held);
  }
}

JobDelivery& Dispatcher::send(Consumer& consumer, std::uint32_t attempt, OwnedMessage message) {
  Queue& queue = *consumer.queue;
  queue.delivered.count(queue.lane->now);
  count_activity(*consumer.worker, queue, &consumer, &Activity::delivered);
  if (consumer.no_ack) count_activity(*consumer.worker, queue, &consumer, &Activity::acknowledged);
  Event& event = queue.lane->events.emplace_back();
  event.client = consumer.worker->id;
  auto& job = event.body.emplace<JobDelivery>(
      JobDelivery{workers_.next_delivery(), consumer.tag, queue.name, attempt, std::move(message),
                  consumer.no_ack, queue.is_durable(), queue.spec().retry.reports_attempts});
  job.ns = queue.ns();
  consumer.worker->unsent_bytes += job.memory_bytes();
  queue.lane->output.take(job.memory_bytes());
  return job;
}

}  // namespace holler::engine
