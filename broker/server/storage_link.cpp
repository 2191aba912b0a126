#include "broker/server/storage_link.h"

#include <algorithm>

#include "broker/server/broker.h"
#include "broker/server/shard.h"
#include "broker/server/storage_thread.h"

namespace holler::server {
namespace {

// More would only make each commit longer.
constexpr std::size_t kMostUnanswered = 4 * core::kMiB;

}  // namespace

StorageLink::StorageLink(Shard& shard)
    : shard_(shard),
      capacity_(std::min(kMostUnanswered, shard.settings().limits.unwritten_share() / 2 /
                                              shard.settings().threads)) {}

StorageLink::Interest StorageLink::match(std::string_view topic) {
  patterns_.match(topic, targets_);
  Interest interest;
  for (const auto& target : targets_) {
    (target.subscriber == &history_ ? interest.kept : interest.queued) = true;
    interest.in_memory |= target.subscriber == &queues_;
  }
  return interest;
}

Ticket StorageLink::ask(core::ClientId client, engine::Order order, Cost cost,
                        std::shared_ptr<const core::User> user) {
  if (unanswered_.empty()) waiting_since_ = std::chrono::steady_clock::now();
  outgoing_.push_back({client, ++last_ticket_, std::move(order), std::move(user)});
  unanswered_[last_ticket_].cost = cost;
  shard_.stats().memory_unwritten.add(cost.memory);
  return last_ticket_;
}

void StorageLink::when_answered(Ticket ticket, OnAnswer callback) {
  unanswered_.at(ticket).callback = std::move(callback);
}

void StorageLink::tell(core::ClientId client, engine::Order order) {
  outgoing_.push_back({client, 0, std::move(order)});
}

bool StorageLink::is_stalled() const {
  return !unanswered_.empty() &&
         std::chrono::steady_clock::now() > waiting_since_ + SlowWatch::kTick;
}

void StorageLink::hand_over() {
  if (!outgoing_.empty()) shard_.broker().storage_thread().submit(outgoing_);
}

void StorageLink::handle(core::ClientId id, const auto& news_for_account) {
  if (Client* client = shard_.find(id)) client->storage().receive(news_for_account);
}

void StorageLink::read_until(std::uint64_t edition) {
  if (edition <= editions_read_) return;
  waiting_since_ = std::chrono::steady_clock::now();
  const std::size_t count = edition - std::exchange(editions_read_, edition);
  for (const auto& events : shard_.broker().storage_thread().take_news(shard_.index(), count)) {
    ++edition_;
    for (const engine::Event& event : *events) {
      std::visit([&](const auto& news) { handle(event.client, news); }, event.news);
    }
  }
  const std::uint64_t freed = bytes_delivered_ - bytes_released_.exchange(bytes_delivered_);
  if (freed < shard_.settings().limits.mail_share() / 4) return;
  // Their publishers may have waited for this.
  for (const auto& other : shard_.broker().shards()) other->channel().wake();
}

void StorageLink::handle(core::ClientId id, const engine::Answer& answer) {
  if (shard_of(id) != shard_.index()) return;
  const auto entry = unanswered_.extract(answer.ticket);
  if (entry.empty()) return;
  const auto& [cost, callback] = entry.mapped();
  shard_.stats().memory_unwritten.subtract(cost.memory);
  if (id == shard_.own_id()) {
    callback(answer);
  } else if (Client* client = shard_.find(id)) {
    client->storage().receive(answer, cost.weight, callback);
  }
}

// Storage's answer does not show that the other shards, or the subscribers, have kept up.
void StorageLink::pace(core::ClientId publisher, std::string_view topic) {
  MemoryGuard& memory = shard_.memory();
  const bool must_wait =
      memory.is_another_shard_behind() ||
      (memory.is_backlog_full() && shard_.router().find_remote_audience(topic) > 0);
  Client* client = must_wait ? shard_.find(publisher) : nullptr;
  if (client != nullptr && client->is_open()) memory.stall(*client);
}

void StorageLink::deliver(core::ClientId publisher, const store::KeptMessage& kept) {
  const core::Message message = kept.message();
  bytes_delivered_ += sizeof(engine::Event) + kept.content.size();
  // Whether its publisher was paused is not known here. Only one that is can get anyone blamed.
  const core::Batch batch{.publisher = publisher,
                          .publisher_throttled = publisher != kRemotePublisher,
                          .topic = kept.content.topic,
                          .messages = {&message, 1},
                          .payload_bytes = message.payload.size(),
                          .on_every_shard = true,
                          .shared_id = UINT64_MAX - edition_};
  if (publisher != kRemotePublisher) {
    shard_.router().route_from_peer(batch);
    pace(publisher, batch.topic);
  } else if (shard_.router().find_remote_audience(batch.topic) > 0) {
    shard_.router().route_remote(batch);
  }
}

void StorageLink::handle(core::ClientId /*none*/, const engine::Followed& followed) {
  has_followed_ = true;
  if (followed.gap) {
    for (const auto& [id, client] : shard_.clients()) client->note_remote_gap();
  }
  for (const auto& [kept, publisher] : *followed.messages) {
    deliver(publisher.value_or(kRemotePublisher), kept);
  }
  if (shard_.index() == 0) shard_.stats().cluster_jobs_lost.add(followed.lost_copies);
}

void StorageLink::handle(core::ClientId publisher, const engine::Live& live) {
  deliver(publisher, live.message);
  // Every broker gets what is kept from the store.
  if (shard_.cluster() != nullptr && live.message.seq == 0)
    shard_.cluster()->pass_on(publisher, live);
}

void StorageLink::handle(core::ClientId /*none*/, const engine::PatternChanged& change) {
  core::Placeholder& queues = change.durable ? durable_queues_ : queues_;
  core::Placeholder& owner = change.kept ? history_ : queues;
  if (change.added) {
    patterns_.add(owner, change.pattern);
  } else {
    patterns_.remove(owner, change.pattern);
  }
}

void StorageLink::handle(core::ClientId /*none*/, const engine::PatternsCleared& /*cleared*/) {
  for (core::Placeholder* owner : {&queues_, &durable_queues_, &history_})
    patterns_.remove_all(*owner, [](std::string_view) {});
}

}  // namespace holler::server
