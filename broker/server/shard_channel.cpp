#include "broker/server/shard_channel.h"

#include <algorithm>

#include "broker/server/broker.h"
#include "broker/server/shard.h"

namespace holler::server {
namespace {

// More would only lengthen the turn in which the receiver reads it.
constexpr std::size_t kMostInFlight = 2 * core::kMiB;
constexpr std::size_t kLargestSpare = 512 * core::kKiB;
constexpr std::size_t kMostSpares = 2;

}  // namespace

ShardChannel::ShardChannel(Shard& shard)
    : shard_(shard),
      capacity_(
          std::min(kMostInFlight, shard.settings().limits.mail_share() / shard.settings().threads)),
      waker_(shard.loop()) {
  for (std::size_t index = 0; index < shard.settings().threads; ++index) {
    peers_.push_back(index == shard.index() ? nullptr : std::make_unique<Peer>(*this));
  }
}

ShardChannel& ShardChannel::channel_of(std::size_t index) {
  return shard_.broker().shards()[index]->channel();
}

core::Subscriber* ShardChannel::peer(std::size_t index) {
  return index < peers_.size() ? peers_[index].get() : nullptr;
}

void ShardChannel::Peer::deliver(core::Delivery& delivery, core::Tag /*tag*/) {
  // The publisher's own shard has sent it to every other.
  const core::Batch& batch = delivery.batch();
  if (batch.on_every_shard || shard_of(batch.publisher) != channel_.shard_.index()) return;
  const std::size_t before = outgoing.size();
  // A large message fills its batch, and so is the last.
  const std::string_view last = batch.messages.back().payload;
  if (last.size() >= core::kWorthSharingAcrossThreads && !delivery.shared_payload) {
    delivery.shared_payload = std::make_shared<core::SharedPayload>(
        core::SharedPayload{core::new_batch_id(), std::string(last)});
  }
  outgoing.add_batch(batch, delivery.shared_payload);
  channel_.unsent_ += outgoing.size() - before;
}

void ShardChannel::Peer::on_batch(const core::Batch& batch) {
  channel_.shard_.router().route_from_peer(batch);
}

void ShardChannel::Peer::on_interest(std::string_view pattern, bool added) {
  core::TopicMap& topics = channel_.shard_.router().topics();
  if (added) {
    topics.add(*this, pattern);
  } else {
    topics.remove(*this, pattern);
  }
}

void ShardChannel::announce(std::string_view pattern, bool added) {
  for (const auto& peer : peers_) {
    if (peer == nullptr) continue;
    const std::size_t before = peer->outgoing.size();
    peer->outgoing.add_interest(pattern, added);
    unsent_ += peer->outgoing.size() - before;
  }
}

void ShardChannel::post(std::size_t index, Task task) {
  peers_[index]->outgoing.add_task(std::move(task));
}

void ShardChannel::hand_over() {
  if (unsent_ > 0) unread_ += std::exchange(unsent_, 0);
  for (std::size_t index = 0; index < peers_.size(); ++index) {
    if (Peer* peer = peers_[index].get(); peer != nullptr && !peer->outgoing.empty()) {
      peer->outgoing = channel_of(index).receive(
          {shard_.index(), shard_.storage().editions_read(), std::move(peer->outgoing)});
    }
  }
}

ShardBatch ShardChannel::receive(Arrival arrival) {
  ShardBatch spare;
  bool had_mail = false;
  {
    const std::scoped_lock lock(mutex_);
    arrived_.push_back(std::move(arrival));
    had_mail = has_mail_.exchange(true);
    if (!spares_.empty()) {
      spare = std::move(spares_.back());
      spares_.pop_back();
    }
  }
  if (!had_mail) waker_.ring();
  return spare;
}

void ShardChannel::read_parcels() {
  {
    const std::scoped_lock lock(mutex_);
    reading_.swap(arrived_);
    has_mail_ = false;
  }
  for (const auto& [sender, editions_read, parcel] : reading_) {
    shard_.storage().read_until(editions_read);
    parcel.unpack(*peers_[sender], shard_, scratch_);
    ShardChannel& office = channel_of(sender);
    if (office.unread_.fetch_sub(parcel.size()) > office.capacity_) office.waker_.ring();
  }
  {
    const std::scoped_lock lock(mutex_);
    for (auto& [sender, editions_read, parcel] : reading_) {
      if (spares_.size() == kMostSpares || parcel.size() > kLargestSpare) continue;
      parcel.clear();
      spares_.push_back(std::move(parcel));
    }
  }
  reading_.clear();
}

}  // namespace holler::server
