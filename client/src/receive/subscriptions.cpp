#include "client/src/receive/subscriptions.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "client/src/errors.h"
#include "client/src/net/connection.h"

namespace holler::detail {
namespace {

Error describe_end(const SubscriptionState& state, std::string_view what, const v1::Error& cause) {
  std::string text = state.is_consumer() ? "the consumer of " : "the subscription to ";
  text.append(state.source).append(" ").append(what).append(": ").append(cause.text());
  return {cause.code(), text};
}

v1::ClientFrame subscribe_frame(const SubscriptionState& state) {
  v1::ClientFrame frame;
  if (state.is_consumer()) {
    v1::Consume& consume = *frame.mutable_consume();
    consume.set_id(Subscriptions::kSubscribeId | state.number);
    consume.set_subscription(state.number);
    consume.set_queue(state.source);
    consume.set_prefetch(state.prefetch);
    consume.set_pool(state.is_pool);
  } else {
    v1::Subscribe& subscribe = *frame.mutable_subscribe();
    subscribe.set_id(Subscriptions::kSubscribeId | state.number);
    subscribe.set_subscription(state.number);
    subscribe.set_pattern(state.source);
    if (state.position) state.position->fill(subscribe);
  }
  return frame;
}

void append_unsubscribe(std::uint32_t number, std::string& out) {
  v1::ClientFrame frame;
  frame.mutable_unsubscribe()->set_subscription(number);
  wire::append_frame(frame, out);
}

void append_window(std::uint32_t bytes, std::string& out) {
  v1::ClientFrame frame;
  frame.mutable_window()->set_bytes(bytes);
  wire::append_frame(frame, out);
}

bool holds_no_jobs(const std::pair<const std::uint32_t, std::shared_ptr<ConsumerLoad>>& consumer) {
  return consumer.second->unsettled == 0;
}

}  // namespace

Subscriptions::Subscriptions(const Options& options, std::shared_ptr<Waker> waker)
    : waker_(std::move(waker)),
      callbacks_(options, mutex_, progress_,
                 [this](const CallbackQueue::Delivery& done, bool handled) {
                   release(*done.state, done.cursor, handled);
                 }),
      window_(options.receive_buffer) {}

void Subscriptions::open(const std::shared_ptr<SubscriptionState>& state,
                         Client::Callback callback) {
  if (callback) state->callback = std::make_shared<const Client::Callback>(std::move(callback));
  const Lock lock(mutex_);
  if (close_reason_) throw Error(*close_reason_);
  do {
    state->number = ++newest_number_;
  } while (state->number == 0 || !states_.emplace(state->number, state).second);
  ++active_count_;
  if (state->is_consumer()) std::erase_if(held_jobs_, holds_no_jobs);
  if (!state->is_deferred) send_subscribe(*state);
}

void Subscriptions::take_deferred_frame(SubscriptionState& state, std::string& out) {
  const Lock lock(mutex_);
  state.is_deferred = false;
  if (state.end) return;
  send_subscribe(state);
  if (!numbers_being_moved_) out += std::exchange(unsent_frames_, {});
}

std::optional<Message> Subscriptions::pull(SubscriptionState& state, Duration timeout) {
  Lock lock(mutex_);
  const auto ready = [&] { return !state.inbox.empty() || state.end; };
  if (!ready() && !state.inbox_changed.wait_until(lock, deadline_after(timeout), ready)) {
    return std::nullopt;
  }
  if (state.inbox.empty()) throw Error(*state.end);
  BatchCursor& cursor = state.inbox.front();
  Message message = cursor.message();
  if (!cursor.advance()) {
    release(state, cursor, /*handled=*/true);
    state.inbox.pop_front();
  }
  return message;
}

void Subscriptions::cancel(SubscriptionState& state) {
  std::shared_ptr<const Client::Callback> callback;  // Destroyed after the lock is released.
  Lock lock(mutex_);
  state.cancelled = true;
  if (const auto entry = states_.find(state.number);
      entry != states_.end() && entry->second.get() == &state) {
    if (!state.end && !closing_ && !state.is_deferred) send_unsubscribe(state.number);
    if (state.is_consumer()) return_undelivered_jobs(&state);
    end(state, {Error::kClosed, "the subscription was cancelled"});
    for (const BatchCursor& cursor : state.inbox) release(state, cursor, /*handled=*/false);
    state.inbox.clear();
    callback = std::move(state.callback);
    states_.erase(entry);
  }
  if (!callbacks_.in_callback()) {
    progress_.wait(lock, [&] { return !callbacks_.is_running(state); });
  }
}

std::optional<Error> Subscriptions::end_reason(const SubscriptionState& state) const {
  const Lock lock(mutex_);
  return state.end;
}

void Subscriptions::cancel_all() {
  std::vector<std::shared_ptr<const Client::Callback>> callbacks;  // Destroyed after the lock.
  const Lock lock(mutex_);
  if (!close_reason_) close_reason_ = closed_error();
  for (const auto& [number, state] : states_) {
    state->cancelled = true;
    callbacks.push_back(std::move(state->callback));
    if (!state->end && !closing_ && !state->is_deferred) send_unsubscribe(number);
    end(*state, *close_reason_);
  }
  return_undelivered_jobs();
}

bool Subscriptions::close(Deadline deadline) {
  Lock lock(mutex_);
  if (!close_reason_) close_reason_ = closed_error();
  if (!std::exchange(closing_, true)) {
    for (const auto& [number, state] : states_) {
      if (!connected() || state->is_deferred) end(*state, *close_reason_);
      if (!state->end) send_unsubscribe(number);
    }
    return_undelivered_jobs();
  }
  return callbacks_.wait_until(lock, deadline, [&] {
    return active_count_ == 0 && (callbacks_.in_callback() || !callbacks_.has_deliveries());
  });
}

bool Subscriptions::is_connected() const {
  const Lock lock(mutex_);
  return connected();
}

bool Subscriptions::on_connected(std::uint64_t connection) {
  const Lock lock(mutex_);
  connection_number_ = connection;
  window_.reset(kInitialWindow);
  if (!closing_) memory_queues_.redeclare_all(unsent_frames_);
  for (const auto& [number, state] : states_) {
    if (state->end || state->is_deferred) continue;
    send_subscribe(*state);
    restoring_.insert(number);
  }
  return !restoring_.empty();
}

void Subscriptions::take_frames(std::string& out) {
  const Lock lock(mutex_);
  if (old_) advance_moved_consumers();
  if (!numbers_being_moved_) {
    out += unsent_frames_;
    unsent_frames_.clear();
  }
  if (renewer_.take_frames(connection_number_, Clock::now(), out)) return_lost_jobs();
  returned_jobs_.take_frames(connection_number_, out);
  if (const std::int64_t grant = window_.grant_due(closing_); grant > 0) {
    append_window(static_cast<std::uint32_t>(grant), out);
    window_.on_granted(grant);
  }
}

Deadline Subscriptions::next_due() const {
  const Lock lock(mutex_);
  return renewer_.next_due();
}

void Subscriptions::on_renewal_result(const v1::Result& result) {
  const Lock lock(mutex_);
  if (renewer_.on_result(result)) return_lost_jobs();
}

void Subscriptions::on_redeclaration_result(const v1::Result& result) {
  const Lock lock(mutex_);
  const std::string queue = memory_queues_.on_result(result);
  if (!result.has_error()) return;
  callbacks_.push(Error(result.error().code(), "the queue " + queue + " was not declared again: " +
                                                   result.error().text()));
}

void Subscriptions::on_query_done(const v1::ClientFrame& query) {
  const Lock lock(mutex_);
  memory_queues_.note(query);
}

bool Subscriptions::on_result(const v1::Result& result) {
  const Lock lock(mutex_);
  const auto number = static_cast<std::uint32_t>(result.id());
  const auto awaited = awaiting_result_.extract(number);
  const bool cancelled = awaited && awaited.mapped();
  if (cancelled && !result.has_error()) send_unsubscribe(number);

  if (const auto found = states_.find(number); found != states_.end() && !found->second->end) {
    SubscriptionState& state = *found->second;
    // A gap in the first subscribe() is thrown to its caller instead.
    const bool resuming = state.position && state.is_confirmed;
    if (resuming && result.error().code() == Error::kGap && !cancelled) {
      report_gap(state);
      state.position->restart_after_gap();
      send_subscribe(state);
      return false;
    }
    finish_subscribe(state, result);
  }
  return restoring_.erase(number) > 0 && restoring_.empty();
}

void Subscriptions::finish_subscribe(SubscriptionState& state, const v1::Result& result) {
  if (!result.has_error()) {
    if (state.position) state.position->on_subscribed(result);
    confirm(state, {});
    end_if_history_is_read(state);
  } else if (!state.is_confirmed) {
    end(state, to_error(result.error()));
    if (!state.ready->is_observed())
      callbacks_.push(describe_end(state, "was refused", result.error()));
  } else {
    const Error error = describe_end(state, "was not restored", result.error());
    end(state, error);
    callbacks_.push(error);
  }
}

void Subscriptions::on_delivery(v1::Delivery& delivery, std::size_t wire_size) {
  const Lock lock(mutex_);
  if (old_ && !old_->still_delivering.empty()) {
    old_->waiting.emplace_back(std::move(delivery), wire_size);
    return;
  }
  window_.on_received(wire_size);
  route(delivery);
}

void Subscriptions::route(v1::Delivery& delivery) {
  if (numbers_being_moved_ && delivery.ended())
    numbers_being_moved_->erase(delivery.subscription());
  const auto found = states_.find(delivery.subscription());
  const bool is_active = found != states_.end() && !found->second->end;
  for (v1::Job& job : *delivery.mutable_jobs()) {
    if (is_active && !closing_) {
      route_job(found->second, job);
    } else {
      return_job({job.id(), connection_number_});
    }
  }
  if (!is_active) return;
  route_messages(found->second, delivery);
  if (delivery.ended()) on_ended_by_broker(*found->second, delivery);
  end_if_history_is_read(*found->second);
}

void Subscriptions::route_job(const std::shared_ptr<SubscriptionState>& state, v1::Job& job) {
  std::shared_ptr<ConsumerLoad>& load = held_jobs_[state->number];
  if (!load) load = std::make_shared<ConsumerLoad>();
  // A consumer that had nothing to do was not stuck.
  if (load->unsettled == 0) load->last_progress = Clock::now();
  const auto deadline = std::min<std::uint64_t>(job.deadline_ms(), kForever.count());
  BatchCursor cursor(job, connection_number_, std::make_shared<Lease>(Duration(deadline), load));
  renewer_.add(cursor.batch().job);
  enqueue(state, std::move(cursor));
}

void Subscriptions::on_ended_by_broker(SubscriptionState& state, const v1::Delivery& delivery) {
  if (closing_) {
    end(state, closed_error());
    return;
  }
  return_undelivered_jobs(&state);
  if (!delivery.has_error() && state.is_consumer() &&
      memory_queues_.on_queue_gone(state.source, delivery.lost(), unsent_frames_)) {
    send_subscribe(state);
    callbacks_.push({Error::kGap, "the queue " + state.source +
                                      " was lost with its jobs, and is declared again"});
    return;
  }
  const Error reason = delivery.has_error()
                           ? describe_end(state, "was ended", delivery.error())
                           : Error(Error::kNoQueue, "the queue " + state.source + " was dropped");
  end(state, reason);
  callbacks_.push(reason);
}

void Subscriptions::end_if_history_is_read(SubscriptionState& state) {
  if (state.end || !state.position || !state.position->is_at_end()) return;
  if (!closing_) send_unsubscribe(state.number);
  end(state, {Error::kEndOfHistory, "all the history of " + state.source + " has been read"});
}

void Subscriptions::route_messages(const std::shared_ptr<SubscriptionState>& state,
                                   v1::Delivery& delivery) {
  if (delivery.gap()) report_gap(*state);
  for (v1::Batch& batch : *delivery.mutable_batches()) enqueue(state, batch);
  if (state->position) state->position->on_replay_end(delivery.resume_after());
}

void Subscriptions::enqueue(const std::shared_ptr<SubscriptionState>& state, v1::Batch& batch) {
  BatchCursor cursor(batch);
  if (!cursor.batch().seqs.empty()) {
    while (cursor.message().seq() <= state->repeats_until_seq) {
      if (!cursor.advance()) return;
    }
    state->repeats_until_seq = 0;
    state->last_seq = cursor.batch().seqs.back();
  }
  if (auto& position = state->position) {
    while (position->has_seen(cursor.message())) {
      if (!cursor.advance()) return;
    }
    if (position->advance(cursor.batch())) report_gap(*state);
  }
  enqueue(state, std::move(cursor));
}

void Subscriptions::enqueue(const std::shared_ptr<SubscriptionState>& state, BatchCursor cursor) {
  window_.reserve(cursor.cost());
  if (state->callback) {
    callbacks_.push({state, std::move(cursor)});
  } else {
    if (state->inbox.empty()) state->inbox_changed.notify_all();
    state->inbox.push_back(std::move(cursor));
  }
}

void Subscriptions::report_gap(SubscriptionState& state) {
  ++state.gaps;
  callbacks_.push({Error::kGap, "the subscription to " + state.source +
                                    " may have missed messages, and goes on" +
                                    (state.position ? " with those that are kept" : "")});
}

void Subscriptions::drop_prefetched_jobs() {
  const Lock lock(mutex_);
  return_undelivered_jobs();
}

void Subscriptions::on_disconnected() {
  const Lock lock(mutex_);
  renewer_ = {};
  connection_number_ = 0;
  unsent_frames_.clear();
  returned_jobs_.take();
  restoring_.clear();
  awaiting_result_.clear();
  held_jobs_.clear();
  numbers_being_moved_.reset();
  old_.reset();
  return_undelivered_jobs();
  for (const auto& [number, state] : states_) {
    if (state->end) continue;
    state->last_seq = state->repeats_until_seq = 0;  // The next broker may have another store.
    if (state->position) {
      state->position->on_disconnected();
    } else if (state->is_confirmed && !state->is_consumer()) {
      ++state->gaps;
    }
    if (closing_) end(*state, closed_error());
  }
}

void Subscriptions::on_closed(const Error& reason) {
  const Lock lock(mutex_);
  if (!close_reason_) close_reason_ = reason;
  for (const auto& [number, state] : states_) end(*state, reason);
}

bool Subscriptions::can_move() const {
  const Lock lock(mutex_);
  return !close_reason_ && !memory_queues_.has_temporary();
}

bool Subscriptions::begin_move() {
  const Lock lock(mutex_);
  const auto is_unconfirmed = [](const auto& each) {
    return !each.second->is_confirmed && !each.second->is_deferred;
  };
  if (!unsent_frames_.empty() || !restoring_.empty() || !awaiting_result_.empty() ||
      std::ranges::any_of(states_, is_unconfirmed)) {
    return false;
  }
  numbers_being_moved_.emplace();
  for (const auto& [number, state] : states_) {
    if (!state->end && !state->is_deferred) numbers_being_moved_->insert(number);
  }
  return true;
}

std::size_t Subscriptions::subscribe_on_new_broker(bool is_replaying, std::string& out) const {
  const Lock lock(mutex_);
  std::size_t count = 0;
  for (const auto& [number, state] : states_) {
    if (state->end || state->is_consumer() || !numbers_being_moved_->contains(number)) continue;
    v1::ClientFrame frame = subscribe_frame(*state);
    if (!is_replaying) {
      // The old broker delivers all that came before, even what history no longer keeps.
      frame.mutable_subscribe()->clear_replay();
    } else if (auto position = state->position) {
      position->on_disconnected();  // On a copy, because the old broker goes on delivering.
      position->fill(*frame.mutable_subscribe());
    }
    wire::append_frame(frame, out);
    ++count;
  }
  return count;
}

void Subscriptions::cancel_move() {
  const Lock lock(mutex_);
  numbers_being_moved_.reset();
}

void Subscriptions::on_moved(std::uint64_t connection, std::string& old_out) {
  const Lock lock(mutex_);
  old_ = OldBroker{.connection = std::exchange(connection_number_, connection),
                   .held_jobs = std::exchange(held_jobs_, {})};
  window_.reset(kInitialWindow);
  for (const std::uint32_t number : *numbers_being_moved_) {
    append_unsubscribe(number, old_out);
    const auto found = states_.find(number);
    if (found != states_.end() && found->second->is_consumer()) {
      old_->still_consuming.insert(number);
      old_->prefetches[number] = 0;
    } else {
      old_->still_delivering.insert(number);
    }
  }
  numbers_being_moved_.reset();
  // What is left there is finite, and must not be held up by a full receive buffer.
  append_window(UINT32_MAX, old_out);
  return_undelivered_jobs();
}

void Subscriptions::on_old_delivery(v1::Delivery& delivery) {
  const Lock lock(mutex_);
  for (const v1::Job& job : delivery.jobs()) return_job({job.id(), old_->connection});
  const std::uint32_t number = delivery.subscription();
  if (delivery.ended()) old_->still_consuming.erase(number);
  if (!old_->still_delivering.contains(number)) return;
  if (const auto found = states_.find(number); found != states_.end() && !found->second->end) {
    route_messages(found->second, delivery);
    window_.allow_excess();
    if (delivery.has_error()) report_gap(*found->second);
    end_if_history_is_read(*found->second);
  }
  if (delivery.ended()) end_on_old_broker(number);
}

void Subscriptions::end_on_old_broker(std::uint32_t number) {
  if (const auto found = states_.find(number); found != states_.end()) {
    found->second->repeats_until_seq = found->second->last_seq;
  }
  old_->still_delivering.erase(number);
  if (!old_->still_delivering.empty()) return;
  for (auto& [delivery, wire_size] : std::exchange(old_->waiting, {})) {
    window_.on_received(wire_size);
    route(delivery);
  }
}

void Subscriptions::advance_moved_consumers() {
  auto& prefetches = old_->prefetches;
  for (auto next = prefetches.begin(); next != prefetches.end();) {
    next = advance_moved_consumer(next->first, next->second) ? prefetches.erase(next)
                                                             : std::next(next);
  }
}

// Its jobs from the old broker count against its prefetch, or it could hold twice as many, and the
// deadline of a new job could pass while the old ones run.
bool Subscriptions::advance_moved_consumer(std::uint32_t number, std::uint32_t& prefetch) {
  const auto found = states_.find(number);
  if (found == states_.end() || found->second->end) return true;
  SubscriptionState& state = *found->second;
  const bool has_started = prefetch != 0;
  if (closing_) {
    if (!has_started) end(state, closed_error());
    return true;
  }
  if (old_->still_consuming.contains(number)) return false;
  const auto jobs = old_->held_jobs.find(number);
  const std::size_t held = jobs == old_->held_jobs.end() ? 0 : jobs->second->unsettled.load();
  if (held + prefetch >= state.prefetch) return false;

  prefetch = state.prefetch - static_cast<std::uint32_t>(held);
  v1::ClientFrame frame = subscribe_frame(state);
  v1::Consume& consume = *frame.mutable_consume();
  consume.set_prefetch(prefetch);
  if (has_started) {
    consume.set_only_prefetch(true);
    consume.clear_id();
  } else {
    awaiting_result_[number] = false;
  }
  wire::append_frame(frame, unsent_frames_);
  return held == 0;
}

void Subscriptions::take_old_frames(std::string& out) {
  const Lock lock(mutex_);
  if (renewer_.take_frames(old_->connection, Clock::now(), out)) return_lost_jobs();
  returned_jobs_.take_frames(old_->connection, out);
}

bool Subscriptions::needs_old_connection() const {
  const Lock lock(mutex_);
  return !old_->still_delivering.empty() || !old_->still_consuming.empty() ||
         !std::ranges::all_of(old_->held_jobs, holds_no_jobs);
}

void Subscriptions::on_left_old_broker() {
  const Lock lock(mutex_);
  renewer_.on_connection_ended(old_->connection);
}

void Subscriptions::on_old_connection_ended() {
  const Lock lock(mutex_);
  while (!old_->still_delivering.empty()) {
    const std::uint32_t number = *old_->still_delivering.begin();
    const auto found = states_.find(number);
    if (found != states_.end() && !found->second->end) report_gap(*found->second);
    end_on_old_broker(number);
  }
  old_->still_consuming.clear();
  old_->held_jobs.clear();
  advance_moved_consumers();
  returned_jobs_.discard(old_->connection);
  renewer_.on_connection_ended(old_->connection);
  old_.reset();
}

void Subscriptions::send_subscribe(const SubscriptionState& state) {
  if (!connected()) return;
  if (state.is_consumer() || state.position) awaiting_result_[state.number] = false;
  wire::append_frame(subscribe_frame(state), unsent_frames_);
  waker_->wake();
}

void Subscriptions::send_unsubscribe(std::uint32_t number) {
  if (!connected()) return;
  if (const auto waiting = awaiting_result_.find(number); waiting != awaiting_result_.end()) {
    waiting->second = true;
    return;
  }
  append_unsubscribe(number, unsent_frames_);
  waker_->wake();
}

void Subscriptions::return_job(const JobRef& job) {
  job.count_as_settled();
  if (job.connection != connection_number_ && (!old_ || job.connection != old_->connection)) return;
  returned_jobs_.add(job, {v1::Settle::RETURN});
  waker_->wake();
}

void Subscriptions::return_undelivered_jobs(const SubscriptionState* only) {
  return_waiting_jobs([=](const SubscriptionState& state, const JobRef&) {
    return only == nullptr || &state == only;
  });
}

void Subscriptions::return_lost_jobs() {
  return_waiting_jobs([now = Clock::now()](const SubscriptionState&, const JobRef& job) {
    return job.lease->is_lost(now);
  });
}

void Subscriptions::return_waiting_jobs(
    const std::function<bool(const SubscriptionState&, const JobRef&)>& matches) {
  callbacks_.discard_deliveries([&](const CallbackQueue::Delivery& each) {
    return each.state->is_consumer() && matches(*each.state, each.cursor.batch().job);
  });
  for (const auto& entry : states_) {
    SubscriptionState& state = *entry.second;
    if (!state.is_consumer()) continue;
    std::erase_if(state.inbox, [&](const BatchCursor& job) {
      if (!matches(state, job.batch().job)) return false;
      release(state, job, /*handled=*/false);
      return true;
    });
  }
  progress_.notify_all();
}

void Subscriptions::confirm(SubscriptionState& state, FutureState::Value answer) {
  if (std::exchange(state.is_confirmed, true)) return;
  callbacks_.push(*state.ready, state.ready->set(std::move(answer)));
}

void Subscriptions::end(SubscriptionState& state, const Error& reason) {
  if (state.end) return;
  state.end = reason;
  --active_count_;
  confirm(state, reason);
  state.inbox_changed.notify_all();
  progress_.notify_all();
}

// Frees a batch's room in the receive buffer. A job that was not handled goes back to its queue.
void Subscriptions::release(const SubscriptionState& state, const BatchCursor& cursor,
                            bool handled) {
  if (!handled && state.is_consumer()) return_job(cursor.batch().job);
  window_.release(cursor.cost());
  if (connected() && window_.grant_due(closing_) > 0) waker_->wake();
}

}  // namespace holler::detail
