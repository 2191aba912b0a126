#include "broker/server/shards/shard_channel.h"

#include <algorithm>
#include <string>
#include <utility>

#include "broker/net/outbox.h"
#include "broker/server/storage/storage_link.h"

namespace holler::server {
namespace {

// More would only lengthen the loop iteration in which the receiver reads it.
constexpr std::size_t kMaxBytesInFlight = 2 * core::kMiB;
constexpr std::size_t kMaxReusableBatchSize = 512 * core::kKiB;
constexpr std::size_t kMaxReusableBatches = 2;

}  // namespace

ShardChannel::ShardChannel(ShardContext& shard, Lookup channel_of, pubsub::Router& router,
                           StorageLink& storage)
    : shard_(shard),
      channel_of_(std::move(channel_of)),
      router_(router),
      storage_(storage),
      capacity_(std::min(kMaxBytesInFlight,
                         shard.settings.limits.shard_channel_share() / shard.settings.threads)),
      copies_per_byte_(
          shard.settings.limits.backlog_share() / 8 / std::max<std::size_t>(capacity_, 1) + 1) {
  for (std::size_t index = 0; index < shard.settings.threads; ++index) {
    peers_.push_back(index == shard.index ? nullptr : std::make_unique<Peer>(*this));
  }
}

pubsub::Subscriber* ShardChannel::shard_for(core::ClientId client) {
  return shard_of(client) < peers_.size() ? peers_[shard_of(client)].get() : nullptr;
}

void ShardChannel::Peer::deliver(core::Delivery& delivery, core::Tag /*tag*/) {
  // Only the publisher's own shard sends a batch on.
  const core::Batch& batch = delivery.batch();
  if (batch.on_every_shard || shard_of(batch.publisher) != channel_.shard_.index) return;
  const std::size_t before = outgoing.size();
  // A large message fills its batch, and so is the last.
  const std::string_view last = batch.messages.back().payload;
  if (last.size() >= core::kWorthSharingAcrossThreads && !delivery.shared_payload) {
    delivery.shared_payload = std::make_shared<core::SharedPayload>(
        core::SharedPayload{core::new_batch_id(), std::string(last)});
  }
  outgoing.add_batch(batch, delivery.shared_payload);
  // The receiver handles all that waits for it before it checks its memory, and it may copy a small
  // batch for each subscriber. So those copies count toward what may be in flight.
  if (const std::size_t size = outgoing.size() - before;
      size < net::Outbox::kMinSharedSize && batch.audience > channel_.copies_per_byte_) {
    outgoing.add_weight(size * batch.audience / channel_.copies_per_byte_);
  }
  channel_.unsent_bytes_ += outgoing.size() - before;
}

void ShardChannel::announce(core::NamespaceIndex ns, std::string_view pattern,
                            pubsub::SubscriptionChange change) {
  for (const auto& peer : peers_) {
    if (peer == nullptr) continue;
    const std::size_t before = peer->outgoing.size();
    peer->outgoing.add_change(ns, pattern, change);
    unsent_bytes_ += peer->outgoing.size() - before;
  }
}

void ShardChannel::run_on(std::size_t shard, Task task) {
  if (shard == shard_.index) {
    task();
  } else {
    peers_[shard]->outgoing.add_task(std::move(task));
  }
}

void ShardChannel::send() {
  if (unsent_bytes_ > 0) unread_bytes_ += std::exchange(unsent_bytes_, 0);
  for (std::size_t index = 0; index < peers_.size(); ++index) {
    if (Peer* peer = peers_[index].get(); peer != nullptr && !peer->outgoing.empty()) {
      peer->outgoing = channel_of_(index).receive(
          {shard_.index, storage_.event_batches_read(), std::move(peer->outgoing)});
    }
  }
}

ShardBatch ShardChannel::receive(Incoming incoming) {
  ShardBatch empty_batch;
  bool was_woken = false;
  {
    const std::scoped_lock lock(mutex_);
    incoming_.push_back(std::move(incoming));
    was_woken = has_incoming_.exchange(true);
    if (!reusable_batches_.empty()) {
      empty_batch = std::move(reusable_batches_.back());
      reusable_batches_.pop_back();
    }
  }
  if (!was_woken) shard_.waker.wake();
  return empty_batch;
}

// Each shard's batch is read after the storage events that its sender had read, and before any
// event that it caused.
void ShardChannel::read() {
  const std::uint64_t available = storage_.event_batches_available();
  if (has_incoming_) read_incoming();
  storage_.read_until(available);
}

void ShardChannel::read_incoming() {
  {
    const std::scoped_lock lock(mutex_);
    being_read_.swap(incoming_);
    has_incoming_ = false;
  }
  for (const Incoming& incoming : being_read_) {
    storage_.read_until(incoming.event_batches_read);
    incoming.batch.unpack(router_, *peers_[incoming.sender], scratch_);
    ShardChannel& sender = channel_of_(incoming.sender);
    if (sender.unread_bytes_.fetch_sub(incoming.batch.size()) > sender.capacity_) {
      sender.shard_.waker.wake();
    }
  }
  {
    const std::scoped_lock lock(mutex_);
    for (Incoming& incoming : being_read_) {
      if (reusable_batches_.size() == kMaxReusableBatches ||
          incoming.batch.size() > kMaxReusableBatchSize) {
        continue;
      }
      incoming.batch.clear();
      reusable_batches_.push_back(std::move(incoming.batch));
    }
  }
  being_read_.clear();
}

}  // namespace holler::server
