#include "broker/engine/dispatch/dispatcher.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/engine/api/bounds.h"

// Who consumes, and how jobs come back. Handing them out is in dealing.cpp.
namespace holler::engine {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;
using Action = Settlement::Action;

constexpr Duration kLongestBackoff = std::chrono::minutes(5);
// Deadlines are found by looking at every held job, so not more often than this.
constexpr Duration kDeadlineGrain{50};

Duration backoff(const Policy& policy, std::uint32_t attempt) {
  const Duration longest = std::max(kLongestBackoff, policy.backoff);
  return std::min(policy.backoff * (1 << std::min(attempt - 1, 20U)), longest);
}

Consumer* find_consumer(Worker* worker, const Queue& queue, core::Tag tag) {
  if (worker == nullptr) return nullptr;
  const auto found = std::ranges::find_if(worker->consumers, [&](const Consumer& consumer) {
    return consumer.queue == &queue && consumer.tag == tag;
  });
  return found == worker->consumers.end() ? nullptr : &*found;
}

}  // namespace

Dispatcher::Dispatcher(Events& events, OutputRoom& output, const Time& now, std::size_t window,
                       const Caps& caps)
    : events_(events),
      output_(output),
      now_(now),
      window_(window),
      caps_(caps),
      // Above those of any earlier run, and still exact in a double, which is all some clients
      // have.
      last_delivery_(static_cast<DeliveryId>(now.time_since_epoch().count()) * 1000) {}

Worker* Dispatcher::find(core::ClientId client) {
  const auto found = workers_.find(client);
  return found == workers_.end() ? nullptr : &found->second;
}

Worker& Dispatcher::find_or_add(core::ClientId client) {
  Worker& worker = workers_[client];
  worker.id = client;
  return worker;
}

Refusal Dispatcher::consume(core::ClientId client, Queue& queue, const Consume& order) {
  if (Consumer* consumer = find_consumer(find(client), queue, order.tag)) {
    consumer->prefetch = order.prefetch.value_or(consumer->prefetch);
    wake(queue);
    return std::nullopt;
  }
  if (order.exclusive && queue.vault->sharing() != nullptr) {
    return Error{
        ErrorCode::kDenied,
        fmt::format("the queue {} is shared with other brokers, so no consumer can have it "
                    "to itself",
                    queue.name)};
  }
  if (consumer_count_ >= caps_.consumers) return too_many("consumers", caps_.consumers);
  if (!queue.consumers.empty() && (order.exclusive || queue.consumers.front()->exclusive)) {
    return Error{ErrorCode::kDenied, fmt::format("the queue {} is in exclusive use", queue.name)};
  }
  Worker& worker = find_or_add(client);
  if (worker.consumers.size() >= kMostConsumersPerClient) {
    return too_many("consumers on one connection", kMostConsumersPerClient);
  }
  if (queue.plain) serve(queue);  // What is over its limits is not for this consumer.
  attach({&worker, &queue, order.tag, order.prefetch.value_or(1), 0, order.channel, order.no_ack,
          order.exclusive});
  return std::nullopt;
}

void Dispatcher::attach(const Consumer& consumer) {
  consumer.queue->consumers.push_back(&consumer.worker->consumers.emplace_back(consumer));
  ++consumer_count_;
  spare(*consumer.queue);
  note_use(*consumer.queue);
}

Refusal Dispatcher::set_prefetch(core::ClientId client, const SetPrefetch& order) {
  Worker& worker = find_or_add(client);
  wake(worker);
  if (!order.shared) {
    for (Consumer& consumer : worker.consumers) {
      if (consumer.channel != order.channel) continue;
      consumer.prefetch = order.count == 0 ? kMostHeldPerClient : order.count;
    }
  } else if (order.count == 0) {
    worker.limits.erase(order.channel);
  } else if (Worker::SharedLimit* limit = worker.limit_of(order.channel)) {
    limit->most = order.count;
  } else if (worker.limits.size() < kMostChannelsPerClient) {
    const auto held = std::ranges::count_if(worker.held, [&](const auto& job) {
      return job.second.channel == order.channel && !job.second.was_fetched;
    });
    worker.limits[order.channel] = {order.count, static_cast<std::size_t>(held)};
  } else {
    return too_many("channels with a shared prefetch on one connection", kMostChannelsPerClient);
  }
  return std::nullopt;
}

void Dispatcher::close_channel(core::ClientId client, const CloseChannel& order) {
  Worker* worker = find(client);
  if (worker == nullptr) return;
  for (auto job = worker->held.begin(); job != worker->held.end();) {
    job = job->second.channel == order.channel
              ? take_back(*worker, job, /*orderly=*/true, order.last_sent)
              : std::next(job);
  }
  for (auto next = worker->consumers.begin(); next != worker->consumers.end();) {
    if (Consumer& consumer = *next++; consumer.channel == order.channel) detach(consumer);
  }
  worker->limits.erase(order.channel);
  std::erase_if(worker->lapsed, [&](const auto& job) { return job.second == order.channel; });
}

void Dispatcher::forfeit(core::ClientId client, ChannelId channel) {
  Worker* worker = find(client);
  if (worker == nullptr || channel == 0) return;
  for (auto& [delivery, held] : worker->held) held.is_forfeit |= held.channel == channel;
}

Refusal Dispatcher::cancel(core::ClientId client, Queue& queue, core::Tag tag) {
  Consumer* consumer = find_consumer(find(client), queue, tag);
  if (consumer == nullptr) {
    return Error{ErrorCode::kNotSubscribed,
                 fmt::format("this connection does not consume from {}", queue.name)};
  }
  detach(*consumer);
  return std::nullopt;
}

void Dispatcher::update_user(core::ClientId client, std::string name) {
  if (Worker* worker = find(client)) worker->user = std::move(name);
}

std::vector<std::pair<core::ClientId, std::string>> Dispatcher::users() const {
  std::vector<std::pair<core::ClientId, std::string>> all;
  for (const auto& [id, worker] : workers_) {
    if (worker.user) all.emplace_back(id, *worker.user);
  }
  return all;
}

void Dispatcher::restrict(core::ClientId client, const core::Rights& rights) {
  Worker* worker = find(client);
  if (worker == nullptr) return;
  for (auto next = worker->consumers.begin(); next != worker->consumers.end();) {
    Consumer& consumer = *next++;
    Queue& queue = *consumer.queue;
    if (rights.may_use_queue(queue.name) || (queue.is_server_named() && queue.owner == client))
      continue;
    events_.push_back({client, ConsumerEnded{consumer.tag, consumer.queue->name, /*denied=*/true}});
    detach(consumer);
    if (queue.traits().exclusive) spare(queue);
  }
}

void Dispatcher::detach(Consumer& consumer) {
  Worker& worker = *consumer.worker;
  for (auto& [delivery, held] : worker.held) {
    if (held.consumer == &consumer) held.consumer = nullptr;
  }
  Queue& queue = *consumer.queue;
  const auto place = std::ranges::find(queue.consumers, &consumer);
  if (std::cmp_less(place - queue.consumers.begin(), queue.next_turn)) --queue.next_turn;
  queue.consumers.erase(place);
  worker.consumers.erase(
      std::ranges::find(worker.consumers, &consumer, [](auto& c) { return &c; }));
  --consumer_count_;
  if (queue.consumers.empty() && queue.traits().auto_delete) {
    queue.is_abandoned = true;
    abandoned_.insert(&queue);
  }
  if (queue.traits().expires) note_use(queue);
  wake(worker);
}

Refusal Dispatcher::settle(core::ClientId client, const Settle& order) {
  Worker* worker = find(client);
  const auto job = worker != nullptr ? worker->held.find(order.delivery) : HeldJob();
  if (worker == nullptr || job == worker->held.end()) {
    return Error{ErrorCode::kNoJob,
                 "this connection holds no job with that id; it may have passed its deadline"};
  }
  settle(*worker, job, order.verdict, order.delay);
  return std::nullopt;
}

void Dispatcher::settle(core::ClientId client, const SettleMany& order) {
  Worker* worker = find(client);
  if (worker == nullptr) return;
  for (const DeliveryId delivery : order.deliveries) {
    const auto job = worker->held.find(delivery);
    worker->lapsed.erase(delivery);
    if (job == worker->held.end() || job->second.is_forfeit) continue;
    settle(*worker, job, order.verdict, std::nullopt);
  }
}

// A job whose queue was deleted is as good as settled.
Refusal Dispatcher::check_held(core::ClientId client, const SettleMany& order) {
  const Worker* worker = find(client);
  const auto is_lost = [&](DeliveryId delivery) {
    const auto job = worker->held.find(delivery);
    return job == worker->held.end() ? worker->lapsed.contains(delivery) : job->second.is_forfeit;
  };
  if (worker == nullptr || std::ranges::none_of(order.deliveries, is_lost)) return std::nullopt;
  return Error{ErrorCode::kNoJob,
               "a message that this settles has gone back to its queue, so nothing was committed"};
}

std::size_t Dispatcher::freed_by(core::ClientId client, const std::vector<SettleMany>& settlements,
                                 BufferedStore& vault, std::size_t enough) {
  const Worker* worker = find(client);
  if (worker == nullptr) return 0;
  std::size_t freed = 0;
  for (const auto& [deliveries, verdict] : settlements) {
    for (const DeliveryId delivery : deliveries) {
      const auto held = worker->held.find(delivery);
      if (freed >= enough || held == worker->held.end()) continue;
      const Queue& queue = *held->second.queue;
      const bool is_dropped =
          verdict == Settle::Verdict::kDead && queue.plain && !queue.traits().dead_letter_exchange;
      if (queue.vault != &vault || (verdict != Settle::Verdict::kAck && !is_dropped)) continue;
      for (const Job& job : vault.read(queue.id, held->second.job)) {
        freed += job.content.size() + BufferedStore::kRowBytes;
      }
    }
  }
  return freed;
}

void Dispatcher::settle(Worker& worker, HeldJob job, Settle::Verdict verdict,
                        std::optional<Duration> delay) {
  const Queue& queue = *job->second.queue;
  switch (verdict) {
    case Settle::Verdict::kAck:
      let_go(worker, job, {.action = Action::kRemove});
      break;
    case Settle::Verdict::kReturn:
      let_go(worker, job, {.action = Action::kReturn});
      break;
    case Settle::Verdict::kTouch:
      job->second.deadline = deadline_in(queue);
      break;
    case Settle::Verdict::kDead:
      if (queue.plain || queue.dead_letters != nullptr) {
        give_up(worker, job, Death::Reason::kRejected);
        break;
      }
      [[fallthrough]];  // A dead letter has nowhere further to go.
    case Settle::Verdict::kNack:
      retry(worker, job, delay);
      break;
  }
}

Dispatcher::HeldJob Dispatcher::retry(Worker& worker, HeldJob job, std::optional<Duration> delay) {
  const Policy& policy = job->second.queue->policy;
  const std::uint32_t attempt = job->second.attempt;
  if (policy.attempts != 0 && attempt >= policy.attempts) {
    return give_up(worker, job, Death::Reason::kOutOfAttempts);
  }
  return let_go(worker, job,
                {.action = Action::kRetry, .delay = delay.value_or(backoff(policy, attempt))});
}

// A plain queue counts every job that may have been seen, as that tells it is a repeat.
Dispatcher::HeldJob Dispatcher::take_back(Worker& worker, HeldJob job, bool orderly,
                                          DeliveryId last_sent) {
  return job->first > last_sent || (orderly && !job->second.queue->plain)
             ? let_go(worker, job, {.action = Action::kReturn})
             : retry(worker, job, Duration(0));
}

Dispatcher::HeldJob Dispatcher::give_up(Worker& worker, HeldJob job, Death::Reason reason) {
  give_up(*job->second.queue, job->second.job, job->second.bytes, reason, std::nullopt);
  return remove(worker, job);
}

Time Dispatcher::deadline_in(const Queue& queue) const {
  return queue.plain ? Time::max() : now_ + queue.policy.deadline;
}

Dispatcher::HeldJob Dispatcher::let_go(Worker& worker, HeldJob job, Settlement settlement) {
  settlement.job = job->second.job;
  apply(*job->second.queue, settlement);
  return remove(worker, job);
}

Dispatcher::HeldJob Dispatcher::remove(Worker& worker, HeldJob job) {
  record(worker, job);
  if (job->second.consumer != nullptr) --job->second.consumer->held;
  if (auto* limit = worker.limit_of(job->second.channel); limit && !job->second.was_fetched) {
    --limit->held;
  }
  job->second.queue->held_bytes -= job->second.bytes;
  --held_count_;
  if (worker.id == kStuckHolder) {
    --stuck_count_;
    --job->second.queue->stuck.count;
    job->second.queue->stuck.bytes -= job->second.bytes;
  }
  worker.alone = false;
  wake(worker);
  return worker.held.erase(job);
}

void Dispatcher::apply(Queue& queue, Settlement settlement) {
  settlement.queue = queue.id;
  if (settlement.action == Action::kMove) {
    settlement.to = queue.dead_letters->id;
    note_jobs(*queue.dead_letters);
  } else if (settlement.action != Action::kRemove) {
    queue.next_expiry = now_;  // Its time may have run out while it was held.
  }
  queue.vault->settle(settlement);
  note_jobs(queue);
}

void Dispatcher::drained(core::ClientId client, std::size_t bytes) {
  if (Worker* worker = find(client)) {
    worker->undrained -= std::min(worker->undrained, bytes);
    wake(*worker);
  }
}

void Dispatcher::set_paused(core::ClientId client, bool paused) {
  // Its first Consume may still be waiting.
  Worker* worker = paused ? &find_or_add(client) : find(client);
  if (worker == nullptr || paused == worker->paused_since.has_value()) return;
  if (paused) {
    worker->paused_since = now_;
    return;
  }
  const Duration pause = now_ - *std::exchange(worker->paused_since, {});
  for (auto& [delivery, held] : worker->held) {
    if (held.deadline != Time::max()) held.deadline += pause;
    next_deadline_ = std::min(next_deadline_, held.deadline);
  }
  wake(*worker);
}

void Dispatcher::leave(core::ClientId client, const Leave& order) {
  Worker* worker = find(client);
  if (worker == nullptr) return;
  for (auto job = worker->held.begin(); job != worker->held.end();) {
    job = take_back(*worker, job, order.orderly, order.last_sent);
  }
  while (!worker->consumers.empty()) detach(worker->consumers.front());
  workers_.erase(client);
}

void Dispatcher::enforce_deadlines(const IsHeldUp& is_held_up) {
  next_deadline_ = Time::max();
  for (auto& [id, worker] : workers_) {
    if (worker.paused_since) continue;
    if (is_held_up(id)) {
      next_deadline_ = now_;
      continue;
    }
    for (auto job = worker.held.begin(); job != worker.held.end();) {
      if (job->second.deadline <= now_) {
        if (job->second.channel != 0) worker.lapsed[job->first] = job->second.channel;
        job = retry(worker, job, std::nullopt);
      } else {
        next_deadline_ = std::min(next_deadline_, (job++)->second.deadline);
      }
    }
  }
  next_deadline_ = std::max(next_deadline_, now_ + kDeadlineGrain);
}

void Dispatcher::shift_timers(Duration step, Catalog& catalog) {
  const auto shift = [step](Time& time) {
    if (time != Time::max()) time += step;
  };
  shift(next_deadline_);
  shift(next_stuck_retry_);
  for (auto& [id, worker] : workers_) {
    if (worker.paused_since) shift(*worker.paused_since);
    for (auto& [delivery, held] : worker.held) shift(held.deadline);
  }
  for (Queue* queue : catalog.all()) {
    if (queue->unused_since) shift(*queue->unused_since);
    // Its other times are stored ones, and are read again.
    queue->next_expiry = now_;
    note_jobs(*queue);
  }
}

void Dispatcher::end_consumers(Queue& queue, const ConsumerEnded& why) {
  while (!queue.consumers.empty()) {
    Consumer& consumer = *queue.consumers.back();
    events_.push_back(
        {consumer.worker->id, ConsumerEnded{consumer.tag, queue.name, why.denied, why.lost}});
    detach(consumer);
    spare(queue);
  }
}

void Dispatcher::forget(Queue& queue) {
  set_wants_idle_worker(queue, false);
  end_consumers(queue, {});
  if (queue.vault->sharing() != nullptr || queue.vault->jobs().counts(queue.id, now_).held > 0) {
    for (auto& [id, worker] : workers_) {
      for (auto job = worker.held.begin(); job != worker.held.end();) {
        job = job->second.queue == &queue ? remove(worker, job) : std::next(job);
      }
    }
  }
  set_alarm(queue, Time::max());
  std::erase(woken_queues_, &queue);
  if (queue.waits_for_output) std::erase(waiting_for_output_, &queue);
  abandoned_.erase(&queue);
}

void Dispatcher::hold(Worker& worker, DeliveryId delivery, const Worker::Held& held) {
  worker.held.emplace_hint(worker.held.end(), delivery, held);
  worker.alone = is_last_attempt(*held.queue, held.attempt);
  if (held.consumer != nullptr) ++held.consumer->held;
  if (auto* limit = worker.limit_of(held.channel); limit && !held.was_fetched) ++limit->held;
  held.queue->held_bytes += held.bytes;
  ++held_count_;
  if (worker.id == kStuckHolder) {
    ++stuck_count_;
    ++held.queue->stuck.count;
    held.queue->stuck.bytes += held.bytes;
  }
  next_deadline_ = std::min(next_deadline_, held.deadline);
}

void Dispatcher::record(const Worker& worker, HeldJob job) {
  const auto& [delivery, held] = *job;
  if (delivery > last_committed_) return;
  to_restore_.push_back({worker.id, delivery, held.queue->vault, held.queue->id,
                         held.consumer ? std::optional(held.consumer->tag) : std::nullopt, held});
}

void Dispatcher::committed() {
  last_committed_ = last_delivery_;
  to_restore_.clear();
  bytes_dealt_ = 0;
}

void Dispatcher::restore_holds(Catalog& catalog) {
  std::map<std::pair<const BufferedStore*, QueueId>, Queue*> queues;
  for (Queue* queue : catalog.all()) queues[{queue->vault, queue->id}] = queue;
  for (auto& [client, delivery, vault, id, tag, held] : std::exchange(to_restore_, {})) {
    if (!queues.contains({vault, id})) continue;
    if (!vault->is_usable()) {
      Worker* worker = find(client);
      if (worker != nullptr && held.channel != 0) worker->lapsed[delivery] = held.channel;
      continue;
    }
    // A worker that has left returns with its jobs, and leaves again in the next group.
    Worker& worker = find_or_add(client);
    held.queue = queues.at({vault, id});
    held.is_forfeit = false;  // Its client may never hear of that refusal.
    held.consumer = tag ? find_consumer(&worker, *held.queue, *tag) : nullptr;
    hold(worker, delivery, held);
  }
}

void Dispatcher::reload(Catalog& catalog) {
  std::vector<std::pair<Consumer, std::string>> consumers;
  for (auto& [id, worker] : workers_) {
    for (const Consumer& consumer : worker.consumers) {
      consumers.emplace_back(consumer, consumer.queue->name);
    }
    for (auto job = worker.held.begin(); job != worker.held.end(); ++job) record(worker, job);
    for (auto& [channel, limit] : worker.limits) limit.held = 0;
    worker = {.id = id,
              .user = std::move(worker.user),
              .limits = worker.limits,
              .lapsed = std::move(worker.lapsed),
              .paused_since = worker.paused_since};
  }
  woken_queues_.clear();
  waiting_for_output_.clear();
  alarms_.clear();
  casualties_.clear();
  abandoned_.clear();
  consumer_count_ = held_count_ = stuck_count_ = idle_workers_wanted_ = bytes_dealt_ = 0;

  catalog.reload();
  for (auto& [consumer, name] : consumers) {
    Queue* queue = catalog.find(name);
    // A shared store comes back.
    if (queue != nullptr && (queue->vault->is_usable() || queue->vault->sharing() != nullptr)) {
      consumer.queue = queue;
      consumer.held = 0;
      attach(consumer);
    } else {
      events_.push_back(
          {consumer.worker->id, ConsumerEnded{.tag = consumer.tag, .queue = name, .lost = true}});
    }
  }
  restore_holds(catalog);
  for (Queue* queue : catalog.all()) wake(*queue);
}

}  // namespace holler::engine
