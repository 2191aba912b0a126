#include "broker/protocols/amqp/channel_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/core/buffer/shrink.h"

namespace holler::amqp {
namespace {

// No window limits what basic.get fetches, so many channels must not each fetch a large message.
constexpr std::size_t kMaxPendingGets = 4;
constexpr std::size_t kSmallMethod = core::kKiB;
constexpr std::size_t kMaxDeferred = 256 * core::kKiB;
// More than the sockets' own buffers hold.
constexpr std::size_t kMaxReadAhead = 16 * core::kMiB;
// Well above what the engine lets a client hold, so only deliveries that it took back can reach it.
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

Failure ChannelTable::take(const Frame& frame) {
  if (state_.stage != Stage::kRunning) {
    return Error{Code::kCommandInvalid, "open the connection before a channel"};
  }
  if (frame.channel > state_.channel_max) {
    return Error{Code::kNotAllowed,
                 fmt::format("channels are numbered up to {}", state_.channel_max), frame.method()};
  }
  Slot& slot = slots_[frame.channel];
  memory_.channels = slots_.size();
  if (slot.channel && frame.method() == BasicPublish::kId)
    slot.channel->settlements().note_publish();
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
  if (!blocking_.is_blocked() || !slot.channel || slot.channel->publisher().has_given_up() ||
      !slot.deferred.has_only_publishes()) {
    return false;
  }
  return manages_consumers(id) ||
         (is_settlement(id) && !slot.channel->settlements().waits_for_publishes());
}

bool ChannelTable::must_wait(Slot& slot, const Frame& frame) {
  const MethodId id = frame.method();
  if (std::optional<Channel>& channel = slot.channel) {
    if (channel->context().is_calling() || !channel->context().is_open()) return true;
    if (channel->publisher().has_given_up()) {
      batcher_.flush();
      return !channel->is_idle();
    }
    if (blocking_.is_saturated() &&
        (is_part_of_publish(id) || frame.payload.size() > kSmallMethod ||
         (id == TxCommit::kId && channel->has_uncommitted_messages()))) {
      return true;
    }
  }
  if (is_part_of_publish(id) || is_settlement(id)) return false;
  batcher_.flush();
  if (consumers_.pending_gets >= kMaxPendingGets && id == BasicGet::kId) return true;
  return slot.channel && !slot.channel->is_idle() &&
         !(blocking_.is_blocked() && manages_consumers(id));
}

Failure ChannelTable::run_deferred() {
  Failure failure;
  const auto may_run = [&] {
    return !failure && state_.stage != Stage::kClosed && session_.flow().may_continue();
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
  if (bytes == 0 || (bytes < kMaxDeferred && !blocking_.is_saturated())) return true;
  return blocking_.is_stalled() && bytes < kMaxReadAhead && memory_.may_read_ahead();
}

bool ChannelTable::is_idle() const {
  return !has_deferred() && std::ranges::all_of(slots_, [](const auto& entry) {
    return !entry.second.channel || entry.second.channel->is_idle();
  });
}

Failure ChannelTable::run(Slot& slot, const Frame& frame, bool overtakes) {
  if (!slot.channel) return run_while_closed(slot, frame);
  if (Failure failure = slot.channel->run(frame, overtakes)) {
    if (failure->ends_connection()) return failure;
    batcher_.flush();
    slot.channel->context().fail(std::move(*failure));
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
    if (id == ChannelClose::kId) writer_.send(frame.channel, ChannelCloseOk());
  } else if (id == ChannelOpen::kId) {
    session_.flow().spend(kMethodWork);
    if (const auto refusal = memory_.report()) {
      return Error{Code::kNotAllowed, "no more channels: " + refusal->text, id};
    }
    ChannelContext context(frame.channel, ++last_scope_, session_, writer_, state_, after_answer_);
    context.method = id;
    slot.channel.emplace(std::move(context), batcher_, blocking_, consumers_, memory_);
    if (state_.stage == Stage::kRunning) blocking_.dropped().count = 0;
    writer_.send(frame.channel, ChannelOpenOk());
  } else {
    return Error{Code::kChannelError, "expected 'channel.open'", id};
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
  if (slot.channel->context().is_open() || !slot.channel->finish_closing()) return;
  slot.awaits_close_ok = slot.channel->context().error().has_value();
  slot.channel.reset();
}

void ChannelTable::erase_if_unused(ChannelId number, const Slot& slot) {
  if (slot.channel || slot.awaits_close_ok || !slot.deferred.empty()) return;
  slots_.erase(number);
  core::shrink_if_sparse(slots_);
  memory_.channels = slots_.size();
  memory_.report();
}

std::size_t ChannelTable::deliver(const engine::JobDelivery& job) {
  if (!job.finished && ++deliveries_ % kCountUnsettledEvery == 0) limit_unsettled();
  const auto found = consumers_.by_tag.find(job.tag);
  return found == consumers_.by_tag.end() ? 0 : found->second.owner->deliver(found->second, job);
}

std::size_t ChannelTable::deliver_reply(core::Tag tag, const core::Message& reply) {
  const Consumer& consumer = consumers_.by_tag.at(tag);
  return consumer.owner->deliver_reply(consumer, reply);
}

void ChannelTable::on_consumer_ended(const engine::ConsumerEnded& ended) {
  const auto found = consumers_.by_tag.find(ended.tag);
  if (found == consumers_.by_tag.end()) return;
  Slot& slot = slots_.at(found->second.owner->channel());
  found->second.owner->on_ended(found->second, ended);
  finish_closing(slot);
}

// A delivery tag stays valid after its queue is deleted or its deadline passes, so tags cannot be
// forgotten. If they take too much memory, the channel that has the most is closed.
void ChannelTable::limit_unsettled() {
  Slot* worst = nullptr;
  std::size_t largest = 0;
  std::size_t total = 0;
  for (auto& [number, slot] : slots_) {
    if (!slot.channel || !slot.channel->context().is_open()) continue;
    const std::size_t count = slot.channel->settlements().size();
    total += count;
    if (count <= largest) continue;
    largest = count;
    worst = &slot;
  }
  if (worst == nullptr || total <= kMaxUnsettledInFullMemory) return;
  ChannelContext& channel = worst->channel->context();
  if (total > kMaxUnsettled) {
    channel.fail({Code::kPreconditionFailed,
                  fmt::format("over {} deliveries are unacknowledged; acknowledge also those whose "
                              "queue is gone or whose deadline has passed",
                              kMaxUnsettled)});
  } else if (const auto refusal = memory_.report()) {
    channel.fail({Code::kResourceError,
                  fmt::format("{} deliveries are unacknowledged, and {}", total, refusal->text)});
  }
  finish_closing(*worst);
}

void ChannelTable::cancel_consumers() {
  for (const auto& [tag, consumer] : consumers_.by_tag) {
    if (consumer.kind != Consumer::Kind::kQueue) continue;
    session_.storage().submit(engine::Cancel{consumer.queue, tag});
  }
}

void ChannelTable::give_up_closing_channels() {
  const bool closes_all =
      state_.stage >= Stage::kClosing || session_.transport().connection().has_input_ended();
  for (auto& [number, slot] : slots_) {
    if (slot.channel && (closes_all || slot.deferred.has_channel_close()))
      slot.channel->publisher().give_up();
  }
  session_.flow().resume_later();
}

void ChannelTable::clear() {
  with_deferred_.clear();
  std::exchange(slots_, {});  // Unlike an assignment, this frees the capacity.
  std::exchange(consumers_.by_tag, {});
}

}  // namespace holler::amqp
