#include "broker/server/cluster_link.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/cluster/bridge.h"
#include "broker/core/topic/topic.h"
#include "broker/server/broker.h"
#include "broker/server/shard.h"

namespace holler::server {
namespace {

constexpr std::size_t kRemoteBatchWork = 512;
constexpr std::size_t kCopyWeight = sizeof(engine::Publish) + 64;
// Live messages wait no longer than this for an engine that is stuck on its store.
constexpr core::Duration kPatienceWithQueues{1000};
constexpr core::Duration kReplierTick{20};

}  // namespace

ClusterLink::ClusterLink(Shard& shard)
    : shard_(shard),
      local_(shard.settings().cluster.local),
      relay_capacity_(shard.settings().limits.cluster_incoming_share() / 2),
      alarm_(shard.loop(), [] {}),
      replier_timer_(shard.loop(), [this] { resume_repliers(); }) {}

cluster::Bridge& ClusterLink::bridge() const { return shard_.broker().bridge(); }

bool ClusterLink::is_connected() const { return bridge().is_connected(); }

bool ClusterLink::carries(std::string_view topic) const {
  return std::ranges::none_of(local_,
                              [&](const auto& local) { return core::matches(local, topic); });
}

bool ClusterLink::feeds(std::string_view pattern) const {
  return std::ranges::none_of(local_,
                              [&](const auto& local) { return core::covers(local, pattern); });
}

std::string ClusterLink::reply_suffix() const {
  return fmt::format(".{:016x}", bridge().broker_id());
}

void ClusterLink::deliver(core::Delivery& delivery, core::Tag /*tag*/) {
  const core::Batch& batch = delivery.batch();
  if (core::is_internal(batch.topic)) {
    pass_replies(batch);
    return;
  }
  const Client* publisher = shard_.find(batch.publisher);
  const core::User* user = publisher != nullptr ? publisher->user() : nullptr;
  writer_.add(batch, shard_.router().options(),
              user != nullptr ? std::string_view(user->name) : "");
  stall_if_full(batch.publisher);
}

// No queue takes a reply, so it needs neither options nor a user.
void ClusterLink::pass_replies(core::Batch batch) {
  Client* publisher = shard_.find(batch.publisher);
  if (publisher == nullptr || publisher->user() == nullptr) return;
  std::size_t bytes = batch.payload_bytes;
  for (const core::Message& message : batch.messages) bytes += message.headers.size();
  const auto [passed, pause] = shard_.broker().remote_replies().pass(
      batch.topic, *publisher->user(), batch.messages.size(), bytes);
  if (passed == 0) return;
  batch.messages = batch.messages.first(passed);
  writer_.add(batch, nullptr, "");
  stall_if_full(batch.publisher);
  if (pause > Clock::duration() && !publisher->is_paused()) {
    publisher->hold();
    paused_repliers_.emplace(Clock::now() + pause, batch.publisher);
    if (!replier_timer_.running()) replier_timer_.start(kReplierTick);
  }
}

void ClusterLink::resume_repliers() {
  while (!paused_repliers_.empty() && paused_repliers_.begin()->first <= Clock::now()) {
    const core::ClientId id = paused_repliers_.extract(paused_repliers_.begin()).mapped();
    if (Client* client = shard_.find(id)) client->release();
  }
  if (!paused_repliers_.empty()) replier_timer_.start(kReplierTick);
}

void ClusterLink::pass_on(core::ClientId publisher, const engine::Live& live) {
  const core::OwnedMessage& content = live.message.content;
  if (shard_of(publisher) != shard_.index() || !carries(content.topic)) return;
  const core::Message message = content.message();
  const engine::PublishOptions options{.envelope = content.envelope};
  writer_.add({.topic = content.topic, .messages = {&message, 1}}, &options, live.user);
  stall_if_full(publisher);
}

void ClusterLink::stall_if_full(core::ClientId publisher) {
  if (!is_full()) return;
  Client* client = shard_.find(publisher);
  if (client != nullptr && client->is_open()) shard_.memory().stall(*client);
}

bool ClusterLink::is_full() const { return bridge().is_full(writer_.size()); }

void ClusterLink::hand_over() {
  if (writer_.size() > 0) bridge().submit(writer_.take());
}

void ClusterLink::read() {
  if (std::exchange(round_, shard_.round()) != shard_.round()) work_ = 0;
  has_more_ = false;
  if (shard_.stopping()) return;
  while (true) {
    if (news_.empty()) {
      bridge().take_news(shard_.index(), news_);
      if (news_.empty()) break;
      // A queue whose pattern was confirmed before these were published must get them.
      shard_.read_mail();
    }
    has_more_ = work_ >= shard_.router().work_per_round();
    if (has_more_ || must_wait_for_queues()) break;
    if (const cluster::Entry* entry = news_.front().get()) {
      work_ += route(*entry, next_batch_++);
      if (next_batch_ < entry->batch_count()) continue;
      bridge().finish(shard_.index(), *entry);
    } else {
      for (const auto& [id, client] : shard_.clients()) client->note_remote_gap();
      work_ += shard_.clients().size() * kRemoteBatchWork;
    }
    news_.pop_front();
    next_batch_ = 0;
  }
  send_to_queues();
}

// Returns the work that it was.
std::size_t ClusterLink::route(const cluster::Entry& entry, std::size_t batch) {
  const std::string_view topic = entry.topic(batch);
  if (!carries(topic)) return kRemoteBatchWork;
  if (shard_.index() == 0 && shard_.storage().interest_in(topic).in_memory) {
    copy_for_queues(entry, batch);
  }
  const std::size_t audience = shard_.router().find_remote_audience(topic);
  if (audience == 0) return kRemoteBatchWork;
  const std::size_t bytes = entry.read(batch, messages_);
  shard_.router().route_remote({.publisher = kRemotePublisher,
                                .topic = topic,
                                .messages = messages_,
                                .payload_bytes = bytes,
                                .on_every_shard = true,
                                .shared_id = entry.batch_id()});
  const std::size_t each = topic.size() + messages_.front().headers.size() + 16;
  return kRemoteBatchWork + audience * (bytes + each * messages_.size() + 128);
}

void ClusterLink::copy_for_queues(const cluster::Entry& entry, std::size_t batch) {
  entry.read(batch, messages_);
  if (unanswered_weight_ > relay_capacity_) {
    count_lost_copies(messages_.size());
    return;
  }
  const engine::Publish order = entry.order(batch);
  for (const core::Message& message : messages_) {
    core::OwnedMessage& content = relay_.messages.emplace_back(order).content;
    content.payload = message.payload;
    relay_weight_ += kCopyWeight + content.size();
  }
  if (relay_weight_ > relay_capacity_ / 16) send_to_queues();
}

void ClusterLink::send_to_queues() {
  if (relay_.messages.empty()) return;
  if (unanswered_weight_ == 0) patient_until_ = Clock::now() + kPatienceWithQueues;
  const std::size_t weight = std::exchange(relay_weight_, 0);
  const std::size_t count = relay_.messages.size();
  unanswered_weight_ += weight;
  StorageLink& storage = shard_.storage();
  storage.when_answered(storage.ask(shard_.own_id(), std::exchange(relay_, {}), {}),
                        [this, weight, count](const engine::Answer& answer) {
                          unanswered_weight_ -= weight;
                          patient_until_ = Clock::now() + kPatienceWithQueues;
                          count_lost_copies(answer.refusal ? count : answer.count);
                        });
}

bool ClusterLink::must_wait_for_queues() {
  if (unanswered_weight_ <= relay_capacity_ || Clock::now() >= patient_until_) return false;
  if (!alarm_.running()) alarm_.start(kPatienceWithQueues / 4);
  return true;
}

void ClusterLink::count_lost_copies(std::uint64_t count) {
  if (count == 0) return;
  shard_.stats().cluster_jobs_lost.add(count);
  if (Clock::now() < next_warning_) return;
  next_warning_ = Clock::now() + std::chrono::minutes(1);
  shard_.settings().warn(
      "a queue in memory could not take messages from another broker, which cannot be made to "
      "wait; "
      "cluster_jobs_lost counts them");
}

}  // namespace holler::server
