#include <algorithm>

#include "broker/engine/api/bounds.h"
#include "broker/engine/dispatch/dispatcher.h"

// The part of Dispatcher that hands jobs out.
namespace holler::engine {
namespace {

using Action = Settlement::Action;

constexpr OutputRoom::Use kJobs = OutputRoom::Use::kJobs;
constexpr Amount kLargestClaim{4096, 4 * core::kMiB};
constexpr Duration kWaitForFewerHeld{100};
constexpr Duration kWaitForReserve{20};

// How many more it may hold.
std::size_t credit_of(const Consumer& consumer) {
  if (consumer.no_ack) return kLargestClaim.count;
  const auto left = [](std::size_t most, std::size_t held) { return most - std::min(most, held); };
  const std::size_t own = std::min(left(consumer.prefetch, consumer.held),
                                   left(kMostHeldPerClient, consumer.worker->held.size()));
  const Worker::SharedLimit* limit = consumer.worker->limit_of(consumer.channel);
  return limit == nullptr ? own : std::min(own, left(limit->most, limit->held));
}

}  // namespace

OwnedMessage with_reason(Job job) {
  if (!job.reason.empty()) {
    std::string header;
    core::append_header(header, {"dead-reason", job.reason});
    job.content.headers.insert(0, header);
  }
  return std::move(job.content);
}

void Dispatcher::note_jobs(Queue& queue) {
  if (queue.lifetime == Lifetime::kDurable) queue.vault->note_change(queue.id);
  queue.may_have_jobs = true;
  queue.next_expiry = std::min(queue.next_expiry, now_ + queue.policy.ttl);
  wake(queue);
}

// A key may be free now, and the job that waited for an idle worker may be gone.
void Dispatcher::note_removal(Queue& queue) {
  set_wants_idle_worker(queue, false);
  queue.has_large_head = false;
  note_jobs(queue);
}

void Dispatcher::wake(Queue& queue) {
  if (!std::exchange(queue.woken, true)) woken_queues_.push_back(&queue);
}

void Dispatcher::wake(Worker& worker) {
  if (!std::exchange(worker.woken, true)) woken_workers_.push_back(worker.id);
}

void Dispatcher::set_alarm(Queue& queue, Time time) {
  if (time == queue.alarm) return;
  alarms_.erase({std::exchange(queue.alarm, time), &queue});
  if (time != Time::max()) alarms_.emplace(time, &queue);
}

Time Dispatcher::next_alarm() const {
  if (!woken_queues_.empty() || !woken_workers_.empty()) return now_;
  return std::min({next_deadline_, alarms_.empty() ? Time::max() : alarms_.begin()->first,
                   stuck_count_ == 0 ? Time::max() : next_stuck_retry_});
}

void Dispatcher::dispatch(const IsHeldUp& is_held_up) {
  if (next_deadline_ <= now_) enforce_deadlines(is_held_up);
  while (!alarms_.empty() && alarms_.begin()->first <= now_) {
    Queue& queue = *alarms_.begin()->second;
    set_alarm(queue, Time::max());
    wake(queue);
  }
  for (const core::ClientId id : std::exchange(woken_workers_, {})) {
    if (Worker* worker = find(id)) {
      worker->woken = false;
      for (const Consumer& consumer : worker->consumers) wake(*consumer.queue);
    }
  }

  while (!waiting_for_output_.empty() && bytes_dealt_ < kMostBytesDealt && output_.ask(kJobs)) {
    Queue& queue = *waiting_for_output_.front();
    waiting_for_output_.pop_front();
    queue.waits_for_output = false;
    if (queue.vault->is_usable()) serve(queue, /*has_turn=*/true);
  }
  // Those that do not get their turn now stay ahead of those that are woken again.
  for (auto left = woken_queues_.size(); left > 0 && bytes_dealt_ < kMostBytesDealt; --left) {
    Queue& queue = *woken_queues_.front();
    woken_queues_.pop_front();
    queue.woken = false;
    if (queue.vault->is_usable()) serve(queue);
  }
  if (!waiting_for_output_.empty()) output_.wait(kJobs);
  if (stuck_count_ > 0 && next_stuck_retry_ <= now_) retry_stuck();
}

void Dispatcher::serve(Queue& queue, bool has_turn) {
  if (queue.lifetime == Lifetime::kDurable) queue.vault->note_change(queue.id);
  if (queue.next_due <= now_) {
    queue.next_due = Time::max();
    queue.may_have_jobs = true;
  }
  if (queue.next_expiry <= now_) expire(queue);
  // No job goes out while one that has outlived its ttl might be ahead of it.
  if (queue.may_have_jobs && queue.next_expiry > now_) {
    if (held_count_ >= caps_.held_jobs) {
      queue.next_due = now_ + kWaitForFewerHeld;
    } else if (const Amount room = room_in(queue, /*only_idle=*/false); room.count > 0) {
      if (has_turn && output_.ask(kJobs)) {
        deal(queue, {room.count, std::min(room.bytes, output_.left())}, /*only_small=*/false);
      } else {
        if (!std::exchange(queue.waits_for_output, true)) waiting_for_output_.push_back(&queue);
        deal_small(queue);
      }
    }
  }
  queue.head_expiry = Time::max();
  if (!has_share_of_stuck(queue)) {
    if (queue.may_expire) expire_head(queue);
    trim(queue);
  }
  set_alarm(queue,
            std::min({queue.next_due, queue.next_expiry, queue.head_expiry, watch_use(queue)}));
}

void Dispatcher::expire(Queue& queue) {
  queue.next_expiry = Time::max();
  const Duration ttl = queue.policy.ttl;
  if (ttl == Duration(0)) return;
  const auto expiry =
      queue.vault->jobs().expire(queue.id, now_ - ttl, queue.dead_letters->id, "ttl", now_);
  if (expiry.oldest) queue.next_expiry = *expiry.oldest + ttl;
  if (expiry.moved == 0) return;
  note_removal(queue);
  note_jobs(*queue.dead_letters);
}

bool Dispatcher::can_take(const Consumer& consumer) const {
  const Worker& worker = *consumer.worker;
  if (credit_of(consumer) == 0 || worker.undrained >= window_ || worker.alone ||
      worker.paused_since) {
    return false;
  }
  if (consumer.queue->wants_idle_worker) return worker.held.empty();
  // The worker must run dry for a last attempt, so no other queue tops it up meanwhile.
  return idle_workers_wanted_ == 0 ||
         std::ranges::none_of(worker.consumers,
                              [](const Consumer& other) { return other.queue->wants_idle_worker; });
}

Amount Dispatcher::room_in(const Queue& queue, bool only_idle) const {
  const std::size_t most =
      std::min({queue.claim_limit, kLargestClaim.count, caps_.held_jobs - held_count_});
  Amount room;
  for (const Consumer* consumer : queue.consumers) {
    if (room.count >= most) break;
    if (!can_take(*consumer) || (only_idle && consumer->held > 0)) continue;
    const std::size_t bytes = window_ - consumer->worker->undrained;
    // Or, with no prefetch to go by, much would be claimed only to go back.
    room.count += std::min(credit_of(*consumer), bytes / queue.last_weight + 1);
    room.bytes += bytes;
  }
  return {std::min(room.count, most), std::min(room.bytes, kLargestClaim.bytes)};
}

// Only for idle consumers, or slow ones would keep the room used up, and large jobs would never go.
void Dispatcher::deal_small(Queue& queue) {
  if (queue.has_large_head) return;
  const Amount room = room_in(queue, /*only_idle=*/true);
  if (room.count == 0) return;
  if (output_.has_reserve()) {
    deal(queue, {room.count, std::min(room.bytes, OutputRoom::kSmall)}, /*only_small=*/true);
  } else {
    queue.next_due = std::min(queue.next_due, now_ + kWaitForReserve);
  }
}

void Dispatcher::deal(Queue& queue, Amount room, bool only_small) {
  JobStore::Claim claim = queue.vault->jobs().claim(queue.id, room, now_);
  std::size_t bytes = 0;
  for (const Job& job : claim.jobs) bytes += job.content.size();
  if (!claim.jobs.empty()) queue.last_weight = bytes / claim.jobs.size() + JobDelivery().weight();
  if (claim.jobs.size() < room.count && bytes < room.bytes) {
    queue.may_have_jobs = false;
    queue.next_due = claim.next_due.value_or(Time::max());
  } else {
    wake(queue);
  }

  bool stuck = false;  // The rest goes back, to keep the order.
  bool stuck_on_last = false;
  bool met_last = false;
  Fate fate = Fate::kFit;
  for (Job& job : claim.jobs) {
    if (fate < Fate::kStuck) fate = screen(queue, job, only_small);
    if (fate >= Fate::kStuck) apply(queue, {.job = job.id, .action = Action::kReturn});
    if (fate != Fate::kFit) continue;
    const bool last = is_last_attempt(queue, job.attempts);
    met_last |= last;
    Consumer* consumer = stuck ? nullptr : next_in_turn(queue, /*must_be_idle=*/last);
    if (consumer != nullptr) {
      hand_out(*consumer, std::move(job));
      continue;
    }
    if (!std::exchange(stuck, true)) stuck_on_last = last;
    apply(queue, {.job = job.id, .action = Action::kReturn});
  }
  set_wants_idle_worker(queue, stuck_on_last);
  // A dead letter that leaves says that there are jobs again.
  if (fate == Fate::kStuck) queue.may_have_jobs = false;
  // Last attempts come in crowds, and each large claim of them would be read only to go back.
  queue.claim_limit =
      met_last || fate == Fate::kStuck ? 1 : 2 * std::min(queue.claim_limit, kLargestClaim.count);
}

Dispatcher::Fate Dispatcher::screen(Queue& queue, Job& job, bool only_small) {
  queue.has_large_head = false;
  if (queue.policy.attempts != 0 && job.attempts > queue.policy.attempts) {
    // The broker died during its last attempt.
    give_up(queue, std::move(job), Death::Reason::kOutOfAttempts);
    return Fate::kGivenUp;
  }
  // At the very end of its time it may still go, so that a ttl of 0 means now or never.
  const Time expiry = expiry_of(queue, job);
  queue.may_expire |= expiry != Time::max();
  if (expiry < now_) {
    if (has_share_of_stuck(queue)) return Fate::kStuck;
    give_up(queue, std::move(job), Death::Reason::kExpired);
    return Fate::kGivenUp;
  }
  if (!only_small || job.content.size() <= OutputRoom::kSmall) return Fate::kFit;
  queue.has_large_head = true;
  bytes_dealt_ += job.content.size();
  return Fate::kTooLarge;
}

std::optional<Answer> Dispatcher::get(core::ClientId client, Queue& queue, const Get& order,
                                      bool only_small) {
  Worker& worker = find_or_add(client);
  if (!order.no_ack &&
      (worker.held.size() >= kMostHeldPerClient || held_count_ >= caps_.held_jobs)) {
    return Answer{.refusal = core::Error{core::ErrorCode::kLimit,
                                         "too many jobs are held; settle some first"}};
  }
  note_use(queue);
  serve(queue);
  if (only_small && queue.has_large_head) return std::nullopt;
  if (queue.policy.ttl != Duration(0) && queue.next_expiry <= now_) expire(queue);
  if (queue.policy.ttl != Duration(0) && queue.next_expiry <= now_) return std::nullopt;
  for (std::size_t step = 0; step < kLargestClaim.count; ++step) {
    JobStore::Claim claim = queue.vault->jobs().claim(queue.id, {1, 1}, now_);
    if (claim.jobs.empty()) return Answer();
    const Fate fate = screen(queue, claim.jobs.front(), only_small);
    if (fate == Fate::kGivenUp) {
      if (bytes_dealt_ >= kMostBytesDealt) break;
      continue;
    }
    if (fate != Fate::kFit) {
      apply(queue, {.job = claim.jobs.front().id, .action = Action::kReturn});
      return fate == Fate::kStuck ? std::optional(Answer()) : std::nullopt;
    }
    Consumer once{&worker, &queue, order.tag, 1, 0, order.channel, order.no_ack};
    JobDelivery& handout = hand_out(once, std::move(claim.jobs.front()), /*is_attached=*/false);
    handout.remaining = waiting_in(queue).count;
    note_removal(queue);
    return Answer{.count = 1};
  }
  // With no room for more stuck dead letters, the same ones may be in the way for ever.
  return can_hold_stuck(queue) ? std::nullopt : std::optional(Answer());
}

bool Dispatcher::hand_straight(Queue& queue, OwnedMessage& content, bool may_move) {
  if (queue.consumers.empty()) return false;
  const std::size_t turn = queue.next_turn % queue.consumers.size();
  const Consumer& consumer = *queue.consumers[turn];
  if (!consumer.no_ack || !can_take(consumer) || queue.vault->at_most_in(queue.id).count > 0 ||
      !waiting_for_output_.empty() || !output_.ask(kJobs)) {
    return false;
  }
  queue.next_turn = turn + 1;
  may_move ? send(consumer, 1, std::move(content)) : send(consumer, 1, content);
  return true;
}

void Dispatcher::set_wants_idle_worker(Queue& queue, bool wants) {
  if (std::exchange(queue.wants_idle_worker, wants) == wants) return;
  if (wants) {
    ++idle_workers_wanted_;
    return;
  }
  --idle_workers_wanted_;
  for (const Consumer* consumer : queue.consumers) wake(*consumer->worker);
}

Consumer* Dispatcher::next_in_turn(Queue& queue, bool must_be_idle) {
  const std::size_t count = queue.consumers.size();
  for (std::size_t step = 0; step < count; ++step) {
    const std::size_t turn = (queue.next_turn + step) % count;
    Consumer* consumer = queue.consumers[turn];
    if (!can_take(*consumer) || (must_be_idle && !consumer->worker->held.empty())) continue;
    queue.next_turn = turn + 1;
    return consumer;
  }
  return nullptr;
}

JobDelivery& Dispatcher::hand_out(Consumer& consumer, Job job, bool is_attached) {
  Queue& queue = *consumer.queue;
  const Worker::Held held{&queue,
                          is_attached ? &consumer : nullptr,
                          job.id,
                          job.attempts,
                          deadline_in(queue),
                          static_cast<std::uint32_t>(job.content.payload.size()),
                          consumer.channel,
                          !is_attached};
  JobDelivery& handout = send(consumer, held.attempt, with_reason(std::move(job)));
  bytes_dealt_ += handout.weight();
  if (consumer.no_ack) {
    apply(queue, {.job = held.job, .action = Action::kRemove});
  } else {
    hold(*consumer.worker, handout.delivery, held);
  }
  return handout;
}

JobDelivery& Dispatcher::send(const Consumer& consumer, std::uint32_t attempt,
                              OwnedMessage content) {
  Event& event = events_.emplace_back();
  event.client = consumer.worker->id;
  JobDelivery& handout = event.news.emplace<JobDelivery>(
      JobDelivery{++last_delivery_, consumer.tag, consumer.queue->name, attempt, std::move(content),
                  consumer.no_ack});
  handout.has_limit = consumer.queue->traits().delivery_limit.has_value();
  handout.from_quorum = consumer.queue->traits().quorum;
  consumer.worker->undrained += handout.weight();
  output_.take(handout.weight());
  return handout;
}

}  // namespace holler::engine
