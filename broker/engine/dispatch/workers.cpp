#include "broker/engine/dispatch/workers.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/engine/dispatch/auto_delete.h"

namespace holler::engine {
namespace {

// Only the engine writes it, under its lock, so this need not be one atomic step.
void count_held(core::Namespace& ns, std::int64_t change) {
  ns.jobs_held.store(
      ns.jobs_held.load(std::memory_order_relaxed) + static_cast<std::uint64_t>(change),
      std::memory_order_relaxed);
}

// A claim is a consumer for a moment only, and its worker may use any number of connections.
Refusal check_claim(const Queue& queue) {
  const QueueSpec& spec = queue.spec();
  if (spec.auto_delete || spec.has_single_active_consumer) {
    return Error{
        ErrorCode::kConflict,
        fmt::format("the queue {} {}, so it needs a consumer that stays connected", queue.name,
                    spec.auto_delete ? "is deleted with its last consumer"
                                     : "has a single active consumer")};
  }
  if (queue.held_count < kMaxHeldPerClient) return std::nullopt;
  return Error{ErrorCode::kLimit, "too many jobs of this queue are held; settle some first"};
}

}  // namespace

void count_activity(const Worker& worker, Queue& queue, Consumer* consumer,
                    std::uint64_t Activity::* total) {
  if (is_remote_client(worker.id)) return;  // Its own broker counts it.
  ++(queue.activity.*total);
  if (consumer != nullptr) ++(consumer->activity.*total);
}

void HeldJob::start(Consumer* taker) {
  consumer = taker;
  const QueueSpec& spec = queue->spec();
  const bool has_own_deadline = taker != nullptr && taker->deadline;
  time_to_settle = has_own_deadline ? *taker->deadline : spec.retry.deadline;
  if (taker != nullptr) claimant = taker->claimant;
  if (claimant && time_to_settle == Duration(0)) time_to_settle = kDefaultClaimDeadline;
  const bool is_work_queue = spec.has_dead_letter_queue() || spec.is_dead_letter_queue();
  closes_scope_at_deadline = scope != 0 && (has_own_deadline || !is_work_queue);
  restart_deadline();
}

Workers::Workers(std::size_t window, const Caps& caps, Time now)
    : window_(window),
      caps_(caps),
      // Above the ids of any earlier run, and still exact in a double, which is all some clients
      // have.
      last_delivery_(static_cast<DeliveryId>(now.time_since_epoch().count()) * 1000) {}

Worker* Workers::find(ClientId client) {
  const auto found = workers_.find(client);
  return found == workers_.end() ? nullptr : &found->second;
}

Worker& Workers::find_or_add(ClientId client) {
  Worker& worker = workers_[client];
  worker.id = client;
  return worker;
}

void Workers::erase(const Worker& worker) {
  if (worker.held.empty() && worker.consumers.empty()) workers_.erase(ClientId{worker.id});
}

bool Workers::uses(ClientId client, const Lane& lane, std::optional<ScopeId> scope) {
  const Worker* worker = find(client);
  if (worker == nullptr) return false;
  const auto matches = [&](const auto& each) {
    return each.queue->lane == &lane && scope.value_or(each.scope) == each.scope;
  };
  return std::ranges::any_of(worker->consumers, matches) ||
         std::ranges::any_of(worker->held, matches, &Worker::HeldJobs::value_type::second);
}

Consumer* Workers::find_consumer(ClientId client, const Queue& queue, core::Tag tag) {
  Worker* worker = find(client);
  if (worker == nullptr) return nullptr;
  for (Consumer& consumer : worker->consumers) {
    if (consumer.queue == &queue && consumer.tag == tag) return &consumer;
  }
  return nullptr;
}

Refusal Workers::add_consumer(ClientId client, Queue& queue, const Consume& command) {
  if (Consumer* consumer = find_consumer(client, queue, command.tag)) {
    consumer->prefetch = command.prefetch.value_or(consumer->prefetch);
    queue.wake();
    return std::nullopt;
  }
  if (command.only_prefetch) return Error{ErrorCode::kNotSubscribed, "there is no such consumer"};
  if (consumer_count_ >= caps_.consumers) return too_many("consumers", caps_.consumers);
  if (!queue.consumers.empty() && (command.exclusive || queue.consumers.front()->exclusive)) {
    return in_exclusive_use(queue);
  }
  const bool is_single = queue.spec().has_single_active_consumer;
  if (is_single && command.exclusive) {
    return Error{ErrorCode::kDenied,
                 fmt::format("the queue {} has a single active consumer, so none can be exclusive",
                             queue.name)};
  }
  if (command.kind == Consume::Kind::kClaim) {
    if (auto refusal = check_claim(queue)) return refusal;
  }
  Worker& worker = find_or_add(client);
  if (worker.consumers.size() >= kMaxConsumersPerClient) {
    return too_many("consumers on one connection", kMaxConsumersPerClient);
  }
  if (!command.holder.empty()) worker.description = command.holder;
  Consumer& added =
      worker.consumers.emplace_back(Consumer{.worker = &worker,
                                             .queue = &queue,
                                             .tag = command.tag,
                                             .prefetch = command.prefetch.value_or(1),
                                             .scope = command.scope,
                                             .no_ack = command.no_ack,
                                             .exclusive = command.exclusive,
                                             .kind = command.kind,
                                             .priority = is_single ? 0 : command.priority,
                                             .deadline = command.deadline,
                                             .since = queue.lane->now});
  if (command.kind == Consume::Kind::kClaim && !is_remote_client(client)) {
    added.claimant = std::make_shared<std::string>(command.holder);
    queue.last_polled = queue.lane->now;
    queue.hints.may_have_jobs = true;  // It may not wait to hear what other brokers have added.
  }
  queue.consumers.insert(std::ranges::upper_bound(queue.consumers, added.priority, std::greater(),
                                                  &Consumer::priority),
                         &added);
  note_priority(added);
  ++consumer_count_;
  report_usage_soon(queue);
  cancel_auto_delete(queue);
  note_use(queue);
  return std::nullopt;
}

Refusal Workers::cancel(ClientId client, Queue& queue, core::Tag tag) {
  Consumer* consumer = find_consumer(client, queue, tag);
  if (consumer == nullptr) {
    return Error{ErrorCode::kNotSubscribed,
                 fmt::format("this connection does not consume from {}", queue.name)};
  }
  remove_consumer(*consumer);
  return std::nullopt;
}

void Workers::stop_deliveries(ClientId client, std::optional<ScopeId> scope) {
  Worker* worker = find(client);
  if (worker == nullptr) return;
  for (Consumer& consumer : worker->consumers) {
    consumer.is_closing |= scope.value_or(consumer.scope) == consumer.scope;
  }
}

std::size_t Workers::begin_stop(const BeginStop& command) {
  is_stopping_ = true;
  if (command.returns_detached_jobs && std::exchange(may_detach_, false)) {
    for (auto& [id, worker] : workers_) {
      for (auto& [delivery, job] : worker.held) job.is_detached = false;
      if (std::exchange(worker.has_left, false)) finished_.push_back(id);
    }
  }
  return held_count_;
}

bool Workers::gets_no_more_jobs(const Consumer& consumer) const {
  return consumer.is_closing || (is_stopping_ && !consumer.no_ack);
}

void Workers::remove_consumer(Consumer& consumer) {
  Worker& worker = *consumer.worker;
  for (auto& [delivery, job] : worker.held) {
    if (job.consumer == &consumer) job.consumer = nullptr;
  }
  Queue& queue = *consumer.queue;
  if (queue.is_remote() && !queue.is_dropped) homes_->cancel(consumer);
  const auto place = std::ranges::find(queue.consumers, &consumer);
  if (std::cmp_less(place - queue.consumers.begin(), queue.next_consumer)) --queue.next_consumer;
  queue.consumers.erase(place);
  queue.has_active_consumer &= !queue.consumers.empty();
  if (queue.spec().has_single_active_consumer && !queue.is_dropped) queue.wake();
  note_priority(consumer);
  worker.consumers.erase(
      std::ranges::find(worker.consumers, &consumer, [](auto& each) { return &each; }));
  --consumer_count_;
  note_consumer_left(queue);
  note_new_capacity(worker);
}

void Workers::end_consumer(Consumer& consumer, ConsumerEnded why) {
  why.tag = consumer.tag;
  why.queue = consumer.queue->name;
  why.ns = consumer.queue->ns();
  // In the queue's lane, so that it follows the last delivery.
  consumer.queue->lane->events.push_back({consumer.worker->id, std::move(why)});
  remove_consumer(consumer);
}

void Workers::end_consumers(Queue& queue, const ConsumerEnded& why) {
  while (!queue.consumers.empty()) {
    end_consumer(*queue.consumers.back(), why);
    cancel_auto_delete(queue);
  }
}

void Workers::end_forbidden_consumers(ClientId client,
                                      const std::function<bool(const Queue&)>& is_forbidden) {
  Worker* worker = find(client);
  if (worker == nullptr) return;
  for (auto next = worker->consumers.begin(); next != worker->consumers.end();) {
    Consumer& consumer = *next++;
    Queue& queue = *consumer.queue;
    if (!is_forbidden(queue)) continue;
    end_consumer(consumer, {.denied = true});
    if (queue.spec().exclusive) cancel_auto_delete(queue);
  }
}

void Workers::forget(Queue& queue, const ConsumerEnded& why) {
  set_wants_idle_worker(queue, false);
  end_consumers(queue, why);
  for (auto worker = workers_.begin(); queue.held_count > 0 && worker != workers_.end(); ++worker) {
    Worker::HeldJobs& held = worker->second.held;
    for (auto job = held.begin(); job != held.end();) {
      job = job->second.queue == &queue ? release(worker->second, job) : std::next(job);
    }
  }
}

Refusal Workers::set_prefetch(ClientId client, const SetPrefetch& command) {
  Worker& worker = find_or_add(client);
  note_new_capacity(worker);
  if (!command.shared) {
    for (Consumer& consumer : worker.consumers) {
      if (consumer.scope != command.scope) continue;
      consumer.prefetch = command.count == 0 ? kMaxHeldPerClient : command.count;
    }
  } else if (command.count == 0) {
    worker.limits.erase(command.scope);
  } else if (Worker::ScopeLimit* limit = worker.limit_of(command.scope)) {
    limit->prefetch = command.count;
  } else if (worker.limits.size() < kMaxScopesPerClient) {
    const auto held = std::ranges::count_if(worker.held, [&](const auto& job) {
      return job.second.scope == command.scope && !job.second.was_fetched;
    });
    worker.limits[command.scope] = {command.count, static_cast<std::size_t>(held)};
  } else {
    return too_many("channels with a shared prefetch on one connection", kMaxScopesPerClient);
  }
  return std::nullopt;
}

void Workers::note_written(ClientId client, std::size_t bytes) {
  if (Worker* worker = find(client)) {
    worker->unsent_bytes -= std::min(worker->unsent_bytes, bytes);
    note_new_capacity(*worker);
  }
}

void Workers::set_paused(ClientId client, bool paused, Time now) {
  // Its first Consume may not have run yet.
  Worker* worker = paused ? &find_or_add(client) : find(client);
  if (worker == nullptr || paused == worker->paused_since.has_value()) return;
  if (paused) {
    worker->paused_since = now;
    return;
  }
  const Duration pause = now - *std::exchange(worker->paused_since, {});
  for (auto& [delivery, job] : worker->held) {
    if (job.deadline != Time::max()) job.deadline += pause;
    job.queue->lane->next_deadline = std::min(job.queue->lane->next_deadline, job.deadline);
  }
  note_new_capacity(*worker);
}

std::size_t Workers::credit_of(const Consumer& consumer) {
  if (consumer.no_ack) return kMaxHeldPerClient;
  const auto left = [](std::size_t most, std::size_t held) { return most - std::min(most, held); };
  const std::size_t own = std::min(left(consumer.prefetch, consumer.held),
                                   left(kMaxHeldPerClient, consumer.worker->held.size()));
  const Worker::ScopeLimit* limit = consumer.worker->limit_of(consumer.scope);
  return limit == nullptr ? own : std::min(own, left(limit->prefetch, limit->held));
}

bool Workers::can_take(const Consumer& consumer) const {
  const Worker& worker = *consumer.worker;
  if (gets_no_more_jobs(consumer) || credit_of(consumer) == 0 || is_window_full(worker) ||
      worker.holds_job_alone || worker.paused_since ||
      (is_transport_full_ && is_remote_client(worker.id))) {
    return false;
  }
  const Queue& queue = *consumer.queue;
  if (queue.spec().has_single_active_consumer && queue.consumers.front() != &consumer) return false;
  if (consumer.kind == Consume::Kind::kClaim) return true;
  if (queue.wants_idle_worker) return worker.held.empty();
  return idle_workers_wanted_ == 0 ||
         std::ranges::none_of(worker.consumers,
                              [](const Consumer& other) { return other.queue->wants_idle_worker; });
}

void Workers::set_transport_full(bool is_full) {
  if (!std::exchange(is_transport_full_, is_full) || is_full) return;
  for (auto& [id, worker] : workers_) {
    if (is_remote_client(id)) note_new_capacity(worker);
  }
}

void Workers::set_wants_idle_worker(Queue& queue, bool wants) {
  if (std::exchange(queue.wants_idle_worker, wants) == wants) return;
  if (wants) {
    ++idle_workers_wanted_;
    return;
  }
  --idle_workers_wanted_;
  for (const Consumer* consumer : queue.consumers) note_new_capacity(*consumer->worker);
}

// A job that waited behind another with the same key may be deliverable now, and the job that
// waited for an idle worker may be gone.
void Workers::note_changed_in_store(Queue& queue) {
  set_wants_idle_worker(queue, false);
  queue.hints.has_large_head = false;
  queue.store().note_change(queue.id);
  queue.note_jobs();
}

void Workers::hold(Worker& worker, DeliveryId delivery, const HeldJob& job) {
  worker.held.emplace_hint(worker.held.end(), delivery, job);
  worker.holds_job_alone = job.runs_alone;
  if (job.consumer != nullptr) ++job.consumer->held;
  if (auto* limit = worker.limit_of(job.scope); limit != nullptr && !job.was_fetched) ++limit->held;
  ++job.queue->held_count;
  job.queue->held_bytes += job.bytes;
  ++held_count_;
  count_held(*job.queue->parent, 1);
  job.queue->lane->next_deadline = std::min(job.queue->lane->next_deadline, job.deadline);
}

Workers::Iterator Workers::release(Worker& worker, Iterator job) {
  const auto& [delivery, held] = *job;
  if (held.queue->is_durable() && delivery <= last_committed_delivery_) {
    if (ended_holds_.empty() || ended_holds_.back().client != worker.id) {
      clients_with_ended_holds_.insert(worker.id);
    }
    ended_holds_.push_back(
        {worker.id, delivery, held.queue->id,
         held.consumer != nullptr ? std::optional(held.consumer->tag) : std::nullopt, held});
  }
  if (held.consumer != nullptr) --held.consumer->held;
  if (auto* limit = worker.limit_of(held.scope); limit != nullptr && !held.was_fetched) {
    --limit->held;
  }
  --held.queue->held_count;
  held.queue->held_bytes -= held.bytes;
  --held_count_;
  count_held(*held.queue->parent, -1);
  worker.holds_job_alone = false;
  if (worker.held.size() == 1 && std::exchange(worker.has_left, false))
    finished_.push_back(worker.id);
  note_new_capacity(worker);
  return worker.held.erase(job);
}

void Workers::name_holders(NamespaceIndex ns, std::vector<JobInfo>& jobs) const {
  std::unordered_map<LastingId, JobInfo*> wanted;
  for (JobInfo& job : jobs) {
    if (job.status == JobStatus::kHeld) wanted[job.id] = &job;
  }
  for (auto worker = workers_.begin(); !wanted.empty() && worker != workers_.end(); ++worker) {
    for (const auto& [delivery, held] : worker->second.held) {
      const auto found = wanted.find(held.lasting_id);
      if (found == wanted.end() || held.queue->ns() != ns ||
          found->second->queue != held.queue->name)
        continue;
      found->second->holder = held.claimant ? *held.claimant : worker->second.description;
      wanted.erase(found);
    }
  }
}

ConsumerListing Workers::list_consumers(const Queue& queue) {
  ConsumerListing listing{.activity = queue.activity};
  if (queue.last_polled)
    listing.since_poll = std::max(queue.lane->now - *queue.last_polled, Duration(0));
  for (const Consumer* consumer : queue.consumers) {
    if (is_remote_client(consumer->worker->id)) continue;
    if (listing.rows.size() == kMaxListedConsumers) {
      ++listing.omitted;
      continue;
    }
    listing.rows.push_back({.client = consumer->worker->id,
                            .tag = consumer->tag,
                            .holder = consumer->worker->description,
                            .prefetch = consumer->prefetch,
                            .held = consumer->held,
                            .priority = consumer->priority,
                            .age = std::max(queue.lane->now - consumer->since, Duration(0)),
                            .activity = consumer->activity});
  }
  return listing;
}

// One with the default priority matters only beside those with a lower one.
void Workers::note_priority(const Consumer& consumer) {
  const Queue& queue = *consumer.queue;
  if (homes_ != nullptr && queue.store().is_shared() &&
      (consumer.priority != 0 ||
       (!queue.consumers.empty() &&
        (queue.consumers.front()->priority > 0 || queue.consumers.back()->priority < 0)))) {
    priorities_.note_change({queue.ns(), queue.name});
  }
}

void Workers::note_new_capacity(Worker& worker) {
  if (!std::exchange(worker.has_new_capacity, true)) with_new_capacity_.push_back(worker.id);
}

void Workers::wake_queues() {
  for (const ClientId id : with_new_capacity_) {
    if (Worker* worker = find(id)) {
      worker->has_new_capacity = false;
      for (const Consumer& consumer : worker->consumers) consumer.queue->wake();
    }
  }
  with_new_capacity_.clear();
}

void Workers::committed() {
  last_committed_delivery_ = last_delivery_;
  ended_holds_.clear();
  clients_with_ended_holds_.clear();
}

// It ends every durable hold. Those that were committed go to `ended_holds_`, and so are restored.
void Workers::undo_deliveries() {
  for (auto& [id, worker] : workers_) {
    if (!is_remote_client(id)) worker.unsent_bytes = 0;
    for (auto job = worker.held.begin(); job != worker.held.end();) {
      job->second.may_not_be_settled = false;  // Its client may never hear of the refusal.
      job = job->second.queue->is_durable() ? release(worker, job) : std::next(job);
    }
  }
}

void Workers::restore_holds(const std::function<Queue*(QueueId)>& find_queue) {
  clients_with_ended_holds_.clear();
  for (auto& [client, delivery, queue, tag, job] : std::exchange(ended_holds_, {})) {
    job.queue = find_queue(queue);
    if (job.queue == nullptr) continue;
    if (!job.queue->store().is_usable()) {
      Worker* worker = find(client);
      if (worker != nullptr && job.scope != 0) worker->requeued[delivery] = job.scope;
      continue;
    }
    // A worker that has left returns with its jobs, until its Leave is tried again.
    Worker& worker = find_or_add(client);
    job.may_not_be_settled = false;
    job.consumer = tag ? find_consumer(client, *job.queue, *tag) : nullptr;
    hold(worker, delivery, job);
  }
}

void Workers::shift_timers(Duration step) {
  for (auto& [id, worker] : workers_) {
    if (worker.paused_since) *worker.paused_since += step;
    for (auto& [delivery, job] : worker.held) {
      if (job.deadline != Time::max()) job.deadline += step;
    }
  }
}

}  // namespace holler::engine
