#include "broker/pubsub/router.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "broker/auth/rights.h"
#include "broker/core/chat/topics.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/validation.h"
#include "broker/pubsub/endpoint.h"

namespace holler::pubsub {
namespace {

// About two milliseconds of writing to sockets.
constexpr std::size_t kMaxWorkPerRound = 8 * core::kMiB;
// What a delivery costs beyond its bytes.
constexpr std::size_t kDeliveryWork = 128;
// With less, a huge fan-out would cost a system call for every few messages.
constexpr std::size_t kMinBatchSize = 4 * core::kKiB;
constexpr std::size_t kMaxBatchSize = 240 * core::kKiB;
constexpr core::Duration kTrafficTick = std::chrono::seconds(1);

}  // namespace

Router::Router(const Setup& setup)
    : BatchBuffer(setup.limits.max_payload),
      setup_(setup),
      work_per_round_(std::min(kMaxWorkPerRound, setup.limits.backlog_share() / 16)),
      requests_(setup.loop, setup.remote_replies, setup.shards, setup.brokers),
      presence_(*this, setup.loop, setup.shards, setup.brokers),
      traffic_timer_(setup.loop,
                     [this] {
                       if (traffic_.tick()) traffic_timer_.start(kTrafficTick);
                     }),
      traffic_([this] { traffic_timer_.start_if_idle(kTrafficTick); }) {}

NamespaceRoutes& Router::add_routes(core::NamespaceIndex ns) {
  routes_.resize(std::max<std::size_t>(routes_.size(), ns + 1U));
  routes_[ns] = std::make_unique<NamespaceRoutes>(setup_.namespaces.at(ns), setup_.counters.of(ns));
  NamespaceRoutes& added = *routes_[ns];
  routes_by_name_[added.shared.name] = &added;
  for (const engine::PatternChanged& change : stored_everywhere_) added.stored_topics.apply(change);
  return added;
}

NamespaceRoutes* Router::find_routes(std::string_view name) const {
  const auto found = routes_by_name_.find(name);
  return found == routes_by_name_.end() ? nullptr : found->second;
}

core::Refusal Router::check_size(const core::Message& message) const {
  if (message.payload.size() <= setup_.limits.max_payload) return std::nullopt;
  return core::payload_too_long(setup_.limits.max_payload);
}

session::PublishResult Router::publish(Publisher& publisher, std::string_view topic,
                                       const core::Message& message,
                                       engine::ScopeId blocking_scope) {
  const auto refuse = [this](core::Refusal refusal) -> session::PublishResult {
    flush();  // Otherwise try_append_same() would add to the batch of an earlier topic.
    return {std::move(refusal)};
  };
  if (auto refusal = check_size(message)) return refuse(std::move(refusal));
  if (!message.reply.empty()) {
    if (auto refusal = auth::permit_reply_topic(publisher.account(), message.reply)) {
      return refuse(std::move(refusal));
    }
  }
  if (!is_open_for(topic)) {
    if (auto refusal = begin_batch(publisher, topic)) return {std::move(refusal)};
  }
  if (message.options != nullptr || stored_match_.any()) {
    if (auto refusal = check_for_storage(topic, message, blocking_scope != 0))
      return refuse(std::move(refusal));
  }

  if (stored_match_.has_history) {
    // Subscribers get it from storage, with its seq.
    open_routes_->counters.count_in(1, message.payload.size());
    traffic_.count(publisher.ns(), topic, 1, message.payload.size());
    publisher.on_published({.has_receivers = true});
  } else {
    add(message);
  }
  // Routing may have cut the publisher off, which takes its account away.
  if (!stored_match_.any() || publisher.account() == nullptr) return {};
  return {.stored = store(publisher, topic, message, blocking_scope)};
}

session::BatchEntry Router::store(Publisher& publisher, std::string_view topic,
                                  core::Message message, engine::ScopeId blocking_scope) {
  using Source = engine::Publish::Source;
  message.speaker = speaker_;
  return publisher.storage().publish(
      topic, message, stored_match_.has_history ? Source::kTopicWithHistory : Source::kTopic,
      blocking_scope);
}

core::Refusal Router::check_for_storage(std::string_view topic, const core::Message& message,
                                        bool may_block) const {
  if (const core::MessageOptions* options = message.options) {
    if (auto refusal = engine::validate(*options)) return refusal;
    if (!stored_match_.has_queue) {
      if (auto refusal = engine::check_without_queue(*options, topic)) return refusal;
    }
  }
  if (!stored_match_.any()) return std::nullopt;
  const std::size_t bytes = message.payload.size() + message.headers.size();
  if (may_block) {
    if (auto refusal = setup_.memory.check_room_to_block(open_routes_->shared, bytes))
      return refusal;
  }
  return setup_.memory.check_room_for_storage(bytes);
}

core::Refusal Router::begin_batch(Publisher& publisher, std::string_view topic) {
  flush();
  if (auto refusal = core::check_topic(topic)) return refusal;
  const auth::Account* account = publisher.account();
  std::string_view routed_topic = topic;
  speaker_ = {};
  if (core::is_internal(topic) || core::is_room(topic)) {
    if (auto refusal = begin_chat_batch(publisher, routed_topic)) return refusal;
  } else if (auto refusal = auth::permit_publish(account, topic)) {
    return refusal;
  }
  if (auto refusal = setup_.awaited.check_topic(publisher.ns(), topic)) return refusal;
  open_routes_ = &routes(publisher.ns());
  matching_subscriptions_ = std::max<std::size_t>(find_targets(*open_routes_, routed_topic), 1);
  is_forwarded_ = setup_.brokers.should_forward(topic);
  if (is_forwarded_ && topic.starts_with(core::kReplyPrefix)) {
    targets_.clear();  // The reply is for a client of another broker.
    if (auto refusal = setup_.remote_replies.check_rate(*account)) return refusal;
  }
  publisher_ = &publisher;
  stored_match_ = open_routes_->stored_topics.match(topic);
  open(topic, std::clamp(work_per_round_ / matching_subscriptions_, kMinBatchSize, kMaxBatchSize),
       !stored_match_.any());
  return std::nullopt;
}

core::Refusal Router::begin_chat_batch(const Publisher& publisher, std::string_view& topic) {
  const bool is_private = topic.starts_with(core::kPrivatePrefix);
  if (!is_private && (core::is_presence_topic(topic) || topic == core::kRosterTopic)) {
    return core::Error{core::ErrorCode::kDenied, "only the broker publishes to that topic"};
  }
  if (is_private || !core::is_internal(topic)) {
    presence_.settle();  // So that someone who has just come is announced before they speak.
    if (std::exchange(named_publisher_, publisher.id()) != publisher.id())
      publisher_name_ = presence_.nicknames().name_of(publisher);
    speaker_ = publisher_name_;
  }
  if (!is_private) return auth::permit_publish(publisher.account(), topic);
  core::Refusal refusal = presence_.find_recipient(
      publisher, topic.substr(core::kPrivatePrefix.size()), private_topic_);
  topic = private_topic_;
  return refusal;
}

std::size_t Router::find_targets(NamespaceRoutes& routes, std::string_view topic) {
  if (!core::is_internal(topic) || core::is_presence_topic(topic))
    return routes.topics.match(topic, targets_);
  targets_.assign(1, {&requests_.receiver_of(topic)});
  return 1;
}

void Router::route(std::string_view topic, std::span<core::Message> messages,
                   std::size_t payload_bytes, std::size_t bytes) {
  // The speaker is set and cleared here, so that other topics pay nothing for each message.
  const bool has_speaker = !speaker_.empty();
  if (has_speaker) {
    for (core::Message& message : messages) message.speaker = speaker_;
    if (core::is_internal(topic)) topic = private_topic_;
  }
  const core::Batch batch{.publisher = publisher_->id(),
                          .publisher_was_paused = publisher_->was_paused(),
                          .topic = topic,
                          .messages = messages,
                          .payload_bytes = payload_bytes,
                          .ns = publisher_->ns(),
                          .audience = static_cast<std::uint32_t>(matching_subscriptions_)};
  open_routes_->counters.count_in(messages.size(), payload_bytes);
  traffic_.count(batch.ns, topic, messages.size(), payload_bytes);
  fan_out(*open_routes_, batch);
  if (is_forwarded_) setup_.brokers.forward(batch, *publisher_);
  if (has_speaker) {
    for (core::Message& message : messages) message.speaker = {};
  }
  publisher_->on_published({.bytes = bytes,
                            .work = (bytes + kDeliveryWork) * matching_subscriptions_,
                            .has_receivers = is_forwarded_ || !targets_.empty()});
}

void Router::deliver(const core::Batch& batch) {
  NamespaceRoutes& own = routes(batch.ns);
  find_targets(own, batch.topic);
  fan_out(own, batch);
}

void Router::deliver_here(const core::Batch& batch,
                          const std::function<bool(Endpoint&, core::Tag)>& is_due) {
  find_targets(routes(batch.ns), batch.topic);
  std::erase_if(targets_, [&](const core::TopicMap::Target& target) {
    Endpoint* endpoint = static_cast<Subscriber*>(target.subscriber)->as_endpoint();
    return endpoint == nullptr || !is_due(*endpoint, target.tag);
  });
  fan_out(routes(batch.ns), batch);
}

std::size_t Router::count_receivers(core::NamespaceIndex ns, std::string_view topic) {
  find_targets(routes(ns), topic);
  return targets_.size();
}

// All subscribers are asked before any gets the batch, so that its memory does not make the later
// ones refuse it.
void Router::deliver_to_accepting(const core::Batch& batch) {
  std::erase_if(targets_, [](const core::TopicMap::Target& target) {
    // Only this class adds to the map, and only subscribers of that type.
    return !static_cast<Subscriber*>(target.subscriber)->accepts_remote();
  });
  fan_out(routes(batch.ns), batch);
}

void Router::fan_out(NamespaceRoutes& own, const core::Batch& batch) {
  core::Delivery delivery(batch, setup_.loop.blocks(), &setup_.encodings);
  for (const auto [subscriber, tag] : targets_) subscriber->deliver(delivery, tag);
  own.counters.count_out(delivery.receivers * batch.messages.size(),
                         delivery.receivers * batch.payload_bytes);
}

bool Router::has_subscribers(core::NamespaceIndex ns, std::string_view topic,
                             const Subscriber* excluded) {
  flush();
  NamespaceRoutes& own = routes(ns);
  std::size_t ignored = excluded == nullptr ? 0 : own.topics.count_matching(*excluded, topic);
  if (own.lossy_topics.pattern_count() > 0) ignored += own.lossy_topics.match(topic, targets_);
  return own.topics.match(topic, targets_) > ignored;
}

std::vector<Endpoint*> Router::find_subscriptions(std::string_view namespace_name,
                                                  std::string_view topic) {
  flush();
  std::vector<Endpoint*> found;
  NamespaceRoutes* own = find_routes(namespace_name);
  if (own == nullptr) return found;
  own->topics.match(topic, targets_);
  for (const auto [subscriber, tag] : targets_) {
    Endpoint* endpoint = static_cast<Subscriber*>(subscriber)->as_endpoint();
    if (endpoint == nullptr || endpoint->is_denied(topic)) continue;
    found.insert(found.end(), tag == core::kUntagged ? endpoint->count_matching(topic) : 1,
                 endpoint);
  }
  return found;
}

core::Refusal Router::check_room_in(const NamespaceRoutes& own) const {
  if (auto refusal = setup_.memory.check_room_for_subscription()) return refusal;
  const std::size_t cap = own.shared.max_memory;
  if (cap == 0) return std::nullopt;
  // Every shard keeps every pattern, and the whole roster.
  const std::size_t used =
      own.topics.memory_used() + presence_.roster().memory_used_in(own.shared.name);
  if (used * setup_.shards.shard_count() < cap) return std::nullopt;
  own.shared.report_cap_reached("max_memory");
  return core::Error{core::ErrorCode::kLimit, "the subscriptions of this namespace may take " +
                                                  core::format_size(cap) +
                                                  "; drop some, or raise its max_memory"};
}

void Router::change_topics(core::NamespaceIndex ns, const auto& change) {
  core::TopicMap& topics = routes(ns).topics;
  const std::size_t before = topics.memory_used();
  change(topics);
  topics_memory_ += topics.memory_used() - before;
}

void Router::subscribe(core::NamespaceIndex ns, Subscriber& subscriber, std::string_view pattern,
                       core::Tag tag, bool is_lossy) {
  flush();
  change_topics(ns, [&](core::TopicMap& topics) { topics.add(subscriber, pattern, tag); });
  announce(ns, pattern, /*added=*/true, is_lossy);
}

bool Router::unsubscribe(core::NamespaceIndex ns, Subscriber& subscriber, std::string_view pattern,
                         core::Tag tag, bool is_lossy) {
  flush();
  bool was_there = false;
  change_topics(
      ns, [&](core::TopicMap& topics) { was_there = topics.remove(subscriber, pattern, tag); });
  if (was_there) announce(ns, pattern, /*added=*/false, is_lossy);
  return was_there;
}

void Router::unsubscribe_all(core::NamespaceIndex ns, Subscriber& subscriber, bool is_lossy) {
  change_topics(ns, [&](core::TopicMap& topics) {
    topics.remove_all(subscriber, [&](std::string_view pattern) {
      announce(ns, pattern, /*added=*/false, is_lossy);
    });
  });
}

void Router::make_lossy(core::NamespaceIndex ns, const Subscriber& subscriber) {
  for (const auto& [pattern, tag] : core::TopicMap::subscriptions_of(subscriber)) {
    announce_lossy(ns, pattern, /*added=*/true);
  }
}

// This needs no acknowledgement. The announcement is sent before the client's confirmation is, and
// every shard reads what it has been sent before it handles input.
void Router::announce(core::NamespaceIndex ns, std::string_view pattern, bool added,
                      bool is_lossy) {
  if (is_lossy) announce_lossy(ns, pattern, added);
  Counter& subscriptions = routes(ns).counters.subscriptions;
  added ? subscriptions.add() : subscriptions.subtract();
  setup_.shards.announce(ns, pattern,
                         added ? SubscriptionChange::kAdded : SubscriptionChange::kRemoved);
}

void Router::announce_lossy(core::NamespaceIndex ns, std::string_view pattern, bool added) {
  const auto change = added ? SubscriptionChange::kLossyAdded : SubscriptionChange::kLossyRemoved;
  count_lossy(ns, pattern, added);
  setup_.shards.announce(ns, pattern, change);
}

void Router::count_lossy(core::NamespaceIndex ns, std::string_view pattern, bool added) {
  NamespaceRoutes& own = routes(ns);
  if (added) {
    own.lossy_topics.add(own.lossy_subscribers, pattern);
  } else {
    own.lossy_topics.remove(own.lossy_subscribers, pattern);
  }
}

void Router::apply(core::NamespaceIndex ns, Subscriber& shard, std::string_view pattern,
                   SubscriptionChange change) {
  using enum SubscriptionChange;
  if (change == kRosterUpdate) {
    presence_.receive(pattern);
    return;
  }
  change_topics(ns, [&](core::TopicMap& topics) {
    if (change == kAdded) topics.add(shard, pattern);
    if (change == kRemoved) topics.remove(shard, pattern);
  });
  if (change == kLossyAdded || change == kLossyRemoved)
    count_lossy(ns, pattern, change == kLossyAdded);
}

void Router::apply(const engine::PatternChanged& change) {
  if (change.ns) {
    routes(*change.ns).stored_topics.apply(change);
    return;
  }
  for (const auto& [name, each] : routes_by_name_) each->stored_topics.apply(change);
  if (change.added) {
    stored_everywhere_.push_back(change);
  } else {
    std::erase_if(stored_everywhere_,
                  [&](const auto& each) { return each.pattern == change.pattern; });
  }
}

}  // namespace holler::pubsub
