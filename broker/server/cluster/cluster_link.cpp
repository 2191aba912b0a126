#include "broker/server/cluster/cluster_link.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/core/chat/topics.h"
#include "broker/core/topic/topic.h"
#include "broker/server/cluster/cluster_survey.h"
#include "broker/server/connections/client_table.h"

namespace holler::server {
namespace {

constexpr std::size_t kRemoteBatchWork = 512;
constexpr std::size_t kRosterWorkPerByte = 64;
constexpr core::Duration kReplierTick{20};

}  // namespace

ClusterLink::ClusterLink(const Setup& setup)
    : setup_(setup),
      local_patterns_(setup.shard.settings.cluster.local),
      reply_suffix_(fmt::format(".{:016x}", setup.bridge.broker_id())),
      writer_(static_cast<std::uint32_t>(setup.shard.index)),
      replier_timer_(setup.shard.loop, [this] { resume_repliers(); }),

      switchovers_(setup.shard, setup.bridge, setup.channel, setup.storage, setup.clients) {}

bool ClusterLink::is_cluster_wide(std::string_view topic) const {
  return std::ranges::none_of(local_patterns_,
                              [&](const auto& local) { return core::matches(local, topic); });
}

bool ClusterLink::should_forward(std::string_view topic) const {
  if (!core::is_internal(topic)) return is_cluster_wide(topic);
  if (topic.starts_with(core::kPrivatePrefix)) return true;
  return topic.starts_with(core::kReplyPrefix) && !topic.ends_with(reply_suffix_);
}

bool ClusterLink::gap_affects(std::string_view pattern) const {
  // History comes by way of the shared store, even for local topics.
  return setup_.storage.has_shared_history() ||
         std::ranges::none_of(local_patterns_,
                              [&](const auto& local) { return core::covers(local, pattern); });
}

void ClusterLink::forward(const core::Batch& batch, const pubsub::Publisher& publisher) {
  const core::User* user = publisher.account();
  if (!batch.topic.starts_with(core::kReplyPrefix)) {
    write(batch);
  } else if (user != nullptr) {
    forward_replies(batch, *user);
  }
}

// Unlike a message, an update need not wait for Valkey, because a snapshot makes up for it.
void ClusterLink::announce(std::string_view roster_update) {
  if (!setup_.bridge.is_connected() || setup_.bridge.is_over_share()) return;
  const core::Message message{.payload = roster_update};
  writer_.add({.topic = core::kRosterTopic, .messages = {&message, 1}});
}

void ClusterLink::forward_stored(core::ClientId publisher, const engine::LiveMessage& live) {
  const core::OwnedMessage& content = live.message.content;
  if (shard_of(publisher) != setup_.shard.index || !is_cluster_wide(content.topic)) return;
  const core::Message message = content.view();
  write({.publisher = publisher, .topic = content.topic, .messages = {&message, 1}, .ns = live.ns});
}

void ClusterLink::write(const core::Batch& batch) {
  writer_.add(batch, setup_.router.routes(batch.ns).shared.name);
  if (is_full()) setup_.throttle.pause(batch.publisher);
}

void ClusterLink::forward_replies(core::Batch batch, const core::User& user) {
  std::size_t bytes = batch.payload_bytes;
  for (const core::Message& message : batch.messages) bytes += message.headers.size();
  const auto [forwarded, pause] =
      setup_.replies.decide(batch.topic, user, batch.messages.size(), bytes);
  if (forwarded == 0) return;
  batch.messages = batch.messages.first(forwarded);
  write(batch);
  if (pause <= Clock::duration()) return;
  Client* replier = setup_.clients.find(batch.publisher);
  if (replier == nullptr || replier->is_paused()) return;
  replier->pause();
  paused_repliers_.emplace(Clock::now() + pause, batch.publisher);
  replier_timer_.start_if_idle(kReplierTick);
}

void ClusterLink::resume_repliers() {
  while (!paused_repliers_.empty() && paused_repliers_.begin()->first <= Clock::now()) {
    const core::ClientId id = paused_repliers_.extract(paused_repliers_.begin()).mapped();
    if (Client* client = setup_.clients.find(id)) client->resume();
  }
  if (!paused_repliers_.empty()) replier_timer_.start(kReplierTick);
}

void ClusterLink::send() {
  if (writer_.size() > 0) setup_.bridge.submit(writer_.take());
}

void ClusterLink::read() {
  const ShardContext& shard = setup_.shard;
  if (std::exchange(round_, shard.round) != shard.round) work_in_round_ = 0;
  has_more_to_read_ = false;
  if (shard.is_stopping) return;
  while (true) {
    if (entries_.empty()) {
      setup_.bridge.take_entries(shard.index, entries_);
      if (entries_.empty()) break;
      // A subscription that was confirmed before these were published must get them.
      setup_.channel.read();
    }
    has_more_to_read_ = work_in_round_ >= setup_.router.work_per_round();
    if (has_more_to_read_) break;
    if (const cluster::Entry* entry = entries_.front().get()) {
      if (entry->batch_count() == 0) {
        receive_control(*entry);
      } else {
        work_in_round_ += deliver(*entry, next_batch_++);
      }
      if (next_batch_ < entry->batch_count()) continue;
      setup_.bridge.mark_routed(shard.index, *entry);
    } else {
      setup_.clients.report_remote_gap();
      switchovers_.on_gap();
      work_in_round_ += setup_.clients.size() * kRemoteBatchWork;
    }
    entries_.pop_front();
    next_batch_ = 0;
  }
}

void ClusterLink::receive_control(const cluster::Entry& entry) {
  if (const auto marker = cluster::read_marker(entry)) {
    switchovers_.on_marker(*marker, entry.header().sender);
  } else {
    setup_.survey.receive(entry);
  }
}

void ClusterLink::mark_cut(const engine::MarkCut& mark) {
  send();
  switchovers_.mark({.token = mark.token,
                     .client = mark.client,
                     .other_broker = mark.other_broker,
                     .other_client = mark.other_client});
}

// Each shard's router knows the subscriptions of all.
void ClusterLink::find_subscribers(const engine::FindSubscribers& question) {
  if (setup_.shard.index != 0) return;
  engine::SubscribersFound found{question.peer, question.call, question.topics};
  std::erase_if(found.topics, [&](const std::string& topic) {
    return !setup_.router.has_subscribers(question.ns, topic, nullptr);
  });
  setup_.storage.submit_without_answer(engine::kFirstInternalClient, std::move(found));
}

std::size_t ClusterLink::deliver(const cluster::Entry& entry, std::size_t batch) {
  const std::string_view topic = entry.topic(batch);
  if (topic == core::kRosterTopic) {
    const std::size_t bytes = entry.read(batch, messages_);
    for (const core::Message& update : messages_) setup_.router.presence().receive(update.payload);
    return kRemoteBatchWork + kRosterWorkPerByte * bytes;
  }
  const pubsub::NamespaceRoutes* routes = setup_.router.find_routes(entry.namespace_name(batch));
  if (routes == nullptr || !is_cluster_wide(topic)) return kRemoteBatchWork;
  const core::NamespaceIndex ns = routes->shared.index;
  std::size_t bytes = 0;
  const std::size_t receivers = setup_.router.deliver_remote(ns, topic, [&] {
    bytes = entry.read(batch, messages_);
    return core::Batch{.publisher = pubsub::kRemotePublisher,
                       .topic = topic,
                       .messages = messages_,
                       .payload_bytes = bytes,
                       .on_every_shard = true,
                       .ns = ns,
                       .shared_id = entry.batch_id(),
                       .remote_broker = entry.header().sender,
                       .remote_shard = entry.shard()};
  });
  if (receivers == 0) return kRemoteBatchWork;
  const std::size_t framing = topic.size() + messages_.front().headers.size() + 16;
  return kRemoteBatchWork + receivers * (bytes + framing * messages_.size() + 128);
}

}  // namespace holler::server
