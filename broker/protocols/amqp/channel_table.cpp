#include "broker/protocols/amqp/channel_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/core/buffer/shrink.h"
#include "broker/core/text/text.h"

namespace holler::amqp {
namespace {

// basic.get has no prefetch limit, so this stops many channels from each fetching a large message.
constexpr std::size_t kMaxPendingGets = 4;
constexpr std::size_t kSmallMethod = core::kKiB;
constexpr std::size_t kMaxDeferred = 256 * core::kKiB;
// More than the sockets' own buffers hold.
constexpr std::size_t kMaxReadAhead = 16 * core::kMiB;
// Well above the number of jobs that the engine lets a client hold. A client reaches it only by
// never acknowledging deliveries whose jobs the engine has since taken back.
constexpr std::size_t kMaxUnsettled = 100'000;
constexpr std::size_t kMaxUnsettledInFullMemory = 1000;
constexpr std::uint32_t kCountUnsettledEvery = 1024;

bool is_settlement(MethodId id) {
  return id == BasicAck::kId || id == BasicNack::kId || id == BasicReject::kId;
}

// These do not depend on the outcome of the publishes before them.
bool manages_consumers(MethodId id) {
  return id == BasicQos::kId || id == BasicConsume::kId || id == BasicCancel::kId;
}

}  // namespace

Failure ChannelTable::on_frame(const Frame& frame) {
  if (connection_.stage != Stage::kRunning) {
    return Error{kCommandInvalid, "open the connection before a channel"};
  }
  if (frame.channel > connection_.channel_max) {
    return Error{kNotAllowed,
                 fmt::format("channels are numbered up to {}", connection_.channel_max),
                 frame.method()};
  }
  Slot& slot = slots_[frame.channel];
  memory_.channels = slots_.size();
  if (slot.channel && frame.method() == BasicPublish::kId) slot.channel->settlements.note_publish();
  const bool overtakes = !slot.deferred.empty();
  if ((!overtakes || may_overtake(slot, frame.method())) && !must_wait(slot, frame)) {
    Failure failure = run(slot, frame, overtakes);
    erase_if_unused(frame.channel, slot);
    return failure;
  }
  memory_.deferred_bytes -= slot.deferred.memory_used();
  slot.deferred.push(frame);
  memory_.deferred_bytes += slot.deferred.memory_used();
  with_deferred_.insert(frame.channel);
  return std::nullopt;
}

// Methods that may make room in storage overtake the publishes that wait for room.
bool ChannelTable::may_overtake(Slot& slot, MethodId id) const {
  if (!connection_.blocking.is_blocked() || !slot.channel ||
      slot.channel->publisher.is_dropping() || !slot.deferred.has_only_publishes()) {
    return false;
  }
  return manages_consumers(id) ||
         (is_settlement(id) && !slot.channel->settlements.waits_for_publishes());
}

bool ChannelTable::must_wait(Slot& slot, const Frame& frame) {
  const MethodId id = frame.method();
  if (std::optional<Channel>& channel = slot.channel) {
    if (channel->context.awaits_answer() || !channel->context.is_open()) return true;
    if (channel->publisher.is_dropping()) {
      connection_.batcher.flush();
      return !channel->is_idle();
    }
    if (connection_.blocking.is_blocked_and_busy() &&
        (is_part_of_publish(id) || frame.payload.size() > kSmallMethod ||
         (id == TxCommit::kId && channel->has_uncommitted_messages()))) {
      return true;
    }
  }
  if (is_part_of_publish(id) || is_settlement(id)) return false;
  connection_.batcher.flush();
  if (consumers_.pending_gets >= kMaxPendingGets && id == BasicGet::kId) return true;
  return slot.channel && !slot.channel->is_idle() &&
         !(connection_.blocking.is_blocked() && manages_consumers(id));
}

Failure ChannelTable::run_deferred() {
  Failure failure;
  const auto may_run = [&] {
    return !failure && connection_.stage != Stage::kClosed &&
           connection_.session.flow().may_continue();
  };
  for (auto next = with_deferred_.begin(); next != with_deferred_.end() && may_run();) {
    const ChannelId number = *next++;
    Slot& slot = slots_.at(number);
    memory_.deferred_bytes -= slot.deferred.memory_used();
    while (!slot.deferred.empty() && may_run()) {
      const Frame frame = slot.deferred.front();
      if (must_wait(slot, frame)) break;
      failure = run(slot, frame, /*overtakes=*/false);
      slot.deferred.pop();
    }
    memory_.deferred_bytes += slot.deferred.memory_used();
    if (slot.deferred.empty()) with_deferred_.erase(number);
    erase_if_unused(number, slot);
  }
  return failure;
}

// Only reading further can show whether a close, or an ack that would make room, follows the
// blocked publishes. That is worth the memory only once the connection has stalled.
bool ChannelTable::may_defer_more() const {
  const std::size_t bytes = memory_.deferred_bytes;
  if (bytes == 0 || (bytes < kMaxDeferred && !connection_.blocking.is_blocked_and_busy())) {
    return true;
  }
  return connection_.blocking.is_stalled() && bytes < kMaxReadAhead && memory_.may_read_ahead();
}

bool ChannelTable::is_idle() const {
  return !has_deferred() && std::ranges::all_of(slots_, [](const auto& entry) {
    return !entry.second.channel || entry.second.channel->is_idle();
  });
}

Failure ChannelTable::run(Slot& slot, const Frame& frame, bool overtakes) {
  if (!slot.channel) return run_while_closed(slot, frame);
  if (Failure failure = slot.channel->run(frame, overtakes)) {
    if (failure->code.closes_connection) return failure;
    connection_.batcher.flush();
    slot.channel->context.fail(std::move(*failure));
  }
  finish_closing(slot);
  return std::nullopt;
}

// After the broker's channel.close, frames are dropped until the client's close-ok.
Failure ChannelTable::run_while_closed(Slot& slot, const Frame& frame) {
  const MethodId id = frame.method();
  if (id == ChannelCloseOk::kId) {
    slot.awaits_close_ok = false;
  } else if (slot.awaits_close_ok) {
    if (id == ChannelClose::kId) connection_.writer.send(frame.channel, ChannelCloseOk());
  } else if (id == ChannelOpen::kId) {
    connection_.session.flow().spend(kMethodWork);
    if (const auto refusal = memory_.report()) {
      return Error{kNotAllowed, "no more channels: " + refusal->text, id};
    }
    slot.channel.emplace(ChannelContext(connection_, frame.channel, ++last_scope_, after_answer_),
                         consumers_);
    slot.channel->context.method = id;
    if (connection_.stage == Stage::kRunning) connection_.dropped.count = 0;
    connection_.writer.send(frame.channel, ChannelOpenOk());
  } else {
    return Error{kChannelError, "expected 'channel.open'", id};
  }
  return std::nullopt;
}

void ChannelTable::after_answer(ChannelId number) {
  Slot& slot = slots_.at(number);
  slot.channel->after_answer();
  finish_closing(slot);
  erase_if_unused(number, slot);
}

void ChannelTable::finish_closing(Slot& slot) {
  if (slot.channel->context.is_open() || !slot.channel->finish_closing()) return;
  slot.awaits_close_ok = slot.channel->context.error().has_value();
  slot.channel.reset();
}

void ChannelTable::erase_if_unused(ChannelId number, const Slot& slot) {
  if (slot.channel || slot.awaits_close_ok || !slot.deferred.empty()) return;
  slots_.erase(number);
  core::shrink_if_sparse(slots_);
  memory_.channels = slots_.size();
  memory_.report();
}

std::size_t ChannelTable::on_job(const engine::JobDelivery& job) {
  if (!job.finished && ++deliveries_ % kCountUnsettledEvery == 0) limit_unsettled();
  const auto found = consumers_.by_tag.find(job.tag);
  return found == consumers_.by_tag.end() ? 0 : found->second.owner->deliver(found->second, job);
}

std::size_t ChannelTable::on_reply(std::uint64_t request, const core::Message& reply) {
  const Consumer& consumer = consumers_.by_tag.at(static_cast<core::Tag>(request));
  return consumer.owner->deliver_reply(consumer, reply);
}

void ChannelTable::on_consumer_ended(const engine::ConsumerEnded& ended) {
  const auto found = consumers_.by_tag.find(ended.tag);
  if (found == consumers_.by_tag.end()) return;
  Slot& slot = slots_.at(found->second.owner->channel());
  found->second.owner->on_ended(found->second, ended);
  finish_closing(slot);
}

void ChannelTable::on_timed_out(const engine::ScopeTimedOut& timed_out) {
  for (auto& [number, slot] : slots_) {
    if (!slot.channel || slot.channel->context.scope != timed_out.scope) continue;
    slot.channel->context.fail(
        {kPreconditionFailed,
         fmt::format("delivery acknowledgement on channel {} timed out: a message of the queue {} "
                     "was not settled within its x-consumer-timeout of {} ms",
                     number, core::quote(timed_out.queue), timed_out.deadline.count())});
    finish_closing(slot);
    return;
  }
}

// A delivery tag stays valid after its queue is deleted or its deadline passes, so tags cannot be
// forgotten. If they take too much memory, the channel that has the most is closed.
void ChannelTable::limit_unsettled() {
  Slot* fullest = nullptr;
  std::size_t largest = 0;
  std::size_t total = 0;
  for (auto& [number, slot] : slots_) {
    if (!slot.channel || !slot.channel->context.is_open()) continue;
    const std::size_t count = slot.channel->settlements.size();
    total += count;
    if (count <= largest) continue;
    largest = count;
    fullest = &slot;
  }
  if (fullest == nullptr || total <= kMaxUnsettledInFullMemory) return;
  ChannelContext& channel = fullest->channel->context;
  if (total > kMaxUnsettled) {
    channel.fail({kPreconditionFailed,
                  fmt::format("over {} deliveries are unacknowledged; acknowledge also those whose "
                              "queue is gone or whose deadline has passed",
                              kMaxUnsettled)});
  } else if (const auto refusal = memory_.report()) {
    channel.fail({kResourceError,
                  fmt::format("{} deliveries are unacknowledged, and {}", total, refusal->text)});
  }
  finish_closing(*fullest);
}

void ChannelTable::cancel_consumers() {
  for (const auto& [tag, consumer] : consumers_.by_tag) {
    if (consumer.kind != Consumer::Kind::kQueue) continue;
    connection_.session.storage().submit(engine::Cancel{consumer.queue, tag});
  }
}

void ChannelTable::unblock_closing_channels() {
  const bool closes_all = connection_.stage >= Stage::kClosing ||
                          connection_.session.transport().connection().has_input_ended();
  for (auto& [number, slot] : slots_) {
    if (slot.channel && (closes_all || slot.deferred.has_channel_close())) {
      slot.channel->publisher.start_dropping();
    }
  }
  connection_.session.flow().resume_later();
}

void ChannelTable::clear() {
  with_deferred_.clear();
  std::exchange(slots_, {});  // Unlike an assignment, this frees the capacity.
  std::exchange(consumers_.by_tag, {});
}

}  // namespace holler::amqp
