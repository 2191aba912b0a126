#include "broker/server/router.h"

#include <algorithm>

#include "broker/core/topic/topic.h"
#include "broker/engine/api/bounds.h"
#include "broker/server/broker.h"
#include "broker/server/client.h"
#include "broker/server/permissions.h"
#include "broker/server/shard.h"

namespace holler::server {
namespace {

// About two milliseconds of writing to sockets.
constexpr std::size_t kMostWorkPerRound = 8 * core::kMiB;
// What a delivery costs beyond its bytes.
constexpr std::size_t kDeliveryWork = 128;
// With less, a huge audience would cost a system call for every few messages.
constexpr std::size_t kSmallestBatch = 4 * core::kKiB;
constexpr std::size_t kLargestBatch = 240 * core::kKiB;

}  // namespace

Router::Router(Shard& shard)
    : BatchBuffer(shard.settings().limits.max_payload),
      shard_(shard),
      cluster_(shard.cluster()),
      limits_(shard.settings().limits),
      work_per_round_(std::min(kMostWorkPerRound, limits_.backlog_share() / 16)) {}

core::Refusal Router::check_size(const core::Message& message) const {
  if (message.payload.size() <= limits_.max_payload) return std::nullopt;
  return core::payload_too_long(limits_.max_payload);
}

Receipt Router::publish(Client& publisher, std::string_view topic, const core::Message& message,
                        const engine::PublishOptions* options) {
  if (auto refusal = check_size(message)) return {std::move(refusal)};
  if (!message.reply.empty()) {
    if (auto refusal = permit_reply_topic(publisher.user(), message.reply))
      return {std::move(refusal)};
  }
  if (!is_open_for(topic)) {
    if (auto refusal = open(publisher, topic)) return {std::move(refusal)};
  }
  if (options != nullptr || stored_.any()) {
    if (auto refusal = check_for_storage(topic, message, options)) return {std::move(refusal)};
  }
  if (stored_.kept) {
    // Subscribers get it from storage, with its seq.
    shard_.stats().messages_in.add();
    shard_.stats().bytes_in.add(message.payload.size());
    shard_.memory().stall_if_full(publisher);
  } else if (options != nullptr && cluster_ != nullptr) {
    route_alone(topic, message, *options);
  } else {
    add(message);
  }
  if (!stored_.any() || !publisher.is_open()) return {};
  return {.command = publisher.storage().ask(engine::Publish{
              {std::string(topic), std::string(message.payload), std::string(message.headers),
               std::string(message.reply), options != nullptr ? options->envelope : nullptr},
              options != nullptr ? *options : engine::PublishOptions(),
              stored_.kept,
              options != nullptr ? publisher.user()->name : std::string()})};
}

core::Refusal Router::check_for_storage(std::string_view topic, const core::Message& message,
                                        const engine::PublishOptions* options) const {
  if (options != nullptr) {
    if (auto refusal = engine::check(*options)) return refusal;
    if (options->delay > core::Duration(0) && !stored_.queued)
      return engine::no_queue_for_delay(topic);
  }
  if (!stored_.any()) return std::nullopt;
  return shard_.memory().check_room_for_unwritten(message.payload.size() + message.headers.size());
}

core::Refusal Router::open(Client& publisher, std::string_view topic) {
  flush();
  if (auto refusal = core::check_topic(topic)) return refusal;
  if (auto refusal = permit_publish(publisher.user(), topic)) return refusal;
  const std::size_t subscriptions = find_targets(topic);
  if (cluster_ != nullptr) {
    if (auto refusal = add_cluster_target(publisher, topic)) return refusal;
  }
  publisher_ = &publisher;
  stored_ = shard_.storage().interest_in(topic);
  audience_ = std::max<std::size_t>(subscriptions, 1);
  byte_limit_ = std::clamp(work_per_round_ / audience_, kSmallestBatch, kLargestBatch);
  BatchBuffer::open(topic, byte_limit_, !stored_.any());
  return std::nullopt;
}

core::Refusal Router::add_cluster_target(const Client& publisher, std::string_view topic) {
  if (!core::is_internal(topic)) {
    if (!cluster_->carries(topic)) return std::nullopt;
    targets_.push_back({cluster_});
  } else if (topic.starts_with(core::kReplyPrefix) && !topic.ends_with(cluster_->reply_suffix())) {
    targets_.assign(1, {cluster_});
    return shard_.broker().remote_replies().check_pace(*publisher.user());
  }
  return std::nullopt;
}

// The in-memory queues of other brokers need the options.
void Router::route_alone(std::string_view topic, const core::Message& message,
                         const engine::PublishOptions& options) {
  flush();
  BatchBuffer::open(topic, byte_limit_, !stored_.any());
  options_ = &options;
  add(message);
  flush();
  options_ = nullptr;
}

std::size_t Router::find_targets(std::string_view topic) {
  if (!core::is_internal(topic)) return topics_.match(topic, targets_);
  targets_.clear();
  if (core::Subscriber* route = shard_.requests().route_for(topic)) targets_.push_back({route});
  return targets_.size();
}

void Router::route(std::string_view topic, std::span<const core::Message> messages,
                   std::size_t payload_bytes, std::size_t bytes) {
  Client& publisher = *publisher_;
  shard_.stats().messages_in.add(messages.size());
  shard_.stats().bytes_in.add(payload_bytes);
  publisher.spend((bytes + kDeliveryWork) * audience_);
  fan_out({publisher.id(), shard_.back_pressure().was_throttled(publisher), topic, messages,
           payload_bytes});
  if (!targets_.empty()) shard_.memory().stall_if_full(publisher);
  publisher.note_published(bytes);
}

void Router::route_from_peer(const core::Batch& batch) {
  find_targets(batch.topic);
  fan_out(batch);
}

std::size_t Router::find_remote_audience(std::string_view topic) {
  find_targets(topic);
  return targets_.size();
}

void Router::route_remote(const core::Batch& batch) {
  std::erase_if(targets_, [](const core::TopicMap::Target& target) {
    auto* client = dynamic_cast<Client*>(target.subscriber);
    return client != nullptr && !client->takes_remote();
  });
  fan_out(batch);
}

void Router::fan_out(const core::Batch& batch) {
  core::Delivery delivery(batch, shard_.loop().blocks(), &shard_.broker().shared_encodings());
  for (const auto [subscriber, tag] : targets_) subscriber->deliver(delivery, tag);
}

bool Router::has_subscribers(std::string_view topic, const Client* excluded) {
  flush();
  if (cluster_ != nullptr && !core::is_internal(topic) && cluster_->carries(topic)) return true;
  const std::size_t own = excluded == nullptr ? 0 : topics_.count_matching(*excluded, topic);
  return topics_.match(topic, targets_) > own + count_bystanders(topic);
}

bool Router::has_responder(std::string_view topic, const Client* excluded) {
  return has_subscribers(topic, excluded) || shard_.storage().interest_in(topic).queued;
}

std::size_t Router::count_bystanders(std::string_view topic) {
  return watched_.pattern_count() == 0 ? 0 : watched_.match(topic, watchers_);
}

void Router::note_bystander(const Client& client) {
  for (const auto& [pattern, tag] : core::TopicMap::subscriptions_of(client)) {
    count_bystander(pattern, true);
  }
}

// It travels in the same parcel as the change of the subscription, so no shard sees one alone.
void Router::count_bystander(std::string_view pattern, bool added) {
  shard_.run_everywhere([pattern = std::string(pattern), added](Shard& shard) {
    Router& router = shard.router();
    if (added) {
      router.watched_.add(router.bystanders_, pattern);
    } else {
      router.watched_.remove(router.bystanders_, pattern);
    }
  });
}

void Router::subscribe(Client& client, std::string_view pattern, core::Tag tag) {
  flush();
  topics_.add(client, pattern, tag);
  announce(client, pattern, true);
  shard_.memory().stall_if_mail_is_full(client);
}

bool Router::unsubscribe(Client& client, std::string_view pattern, core::Tag tag) {
  flush();
  if (!topics_.remove(client, pattern, tag)) return false;
  announce(client, pattern, false);
  return true;
}

void Router::unsubscribe_all(Client& client) {
  topics_.remove_all(client, [&](std::string_view pattern) { announce(client, pattern, false); });
}

// This needs no answer. The mail leaves before the client's confirmation does, and every shard
// reads its mail before it handles input.
void Router::announce(const Client& client, std::string_view pattern, bool added) {
  if (client.is_bystander_) count_bystander(pattern, added);
  Counter& subscriptions = shard_.stats().subscriptions;
  added ? subscriptions.add() : subscriptions.subtract();
  shard_.channel().announce(pattern, added);
}

}  // namespace holler::server
