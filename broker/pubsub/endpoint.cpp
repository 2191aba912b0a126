#include "broker/pubsub/endpoint.h"

#include <fmt/format.h>

#include <utility>
#include <vector>

#include "broker/auth/rights.h"
#include "broker/core/chat/topics.h"
#include "broker/core/topic/topic.h"

namespace holler::pubsub {
namespace {

constexpr std::size_t kSubscriptionWork = 8 * core::kKiB;

core::Refusal check_subscribable(std::string_view pattern) {
  return core::is_presence_topic(pattern) ? core::check_topic(pattern)
                                          : core::check_pattern(pattern);
}

}  // namespace

using core::Error;
using core::ErrorCode;
using core::Refusal;

Refusal Endpoint::subscribe(std::string_view pattern, core::Tag tag) {
  router().flush();  // First, because routing may cut this endpoint off.
  if (auto refusal = check_subscribable(pattern)) return refusal;
  spend_work(kSubscriptionWork);
  if (auto refusal = permit_subscribe(pattern)) return refusal;
  if (routes().topics.contains(*this, pattern, tag)) return std::nullopt;
  if (!is_free_subscription(pattern, tag)) {
    if (auto refusal = reserve_subscription()) return refusal;
  }
  router().subscribe(ns(), *this, pattern, tag, is_lossy_);
  spend_work(router().presence().on_subscribed(*this, pattern, tag));
  on_subscribed();
  return std::nullopt;
}

Refusal Endpoint::permit_subscribe(std::string_view pattern) const {
  return core::is_presence_topic(pattern) ? router().presence().permit_subscribe(*this, pattern)
                                          : auth::permit_subscribe(account(), pattern);
}

Refusal Endpoint::reserve_subscription() const {
  const std::size_t max = router().setup().limits.max_subscriptions;
  if (subscription_count() >= max && limited_subscriptions() >= max) {
    return Error{
        ErrorCode::kLimit,
        fmt::format(
            "a connection may have {} subscriptions; use a wildcard, or raise --max-subscriptions",
            max)};
  }
  if (auto refusal = router().check_room_in(routes())) return refusal;
  if (account()->take_subscription()) return std::nullopt;
  return Error{ErrorCode::kLimit, fmt::format("this user may have {} subscriptions",
                                              account()->rights.max_subscriptions)};
}

Refusal Endpoint::unsubscribe(std::string_view pattern, core::Tag tag) {
  if (auto refusal = check_subscribable(pattern)) return refusal;
  spend_work(kSubscriptionWork);
  on_unsubscribing(pattern, tag);
  if (!router().unsubscribe(ns(), *this, pattern, tag, is_lossy_)) {
    return Error{ErrorCode::kNotSubscribed,
                 fmt::format("this connection has no subscription to {}", pattern)};
  }
  spend_work(router().presence().on_unsubscribed(*this, pattern, tag));
  if (account() != nullptr && !is_free_subscription(pattern, tag)) {
    --account()->usage->subscriptions;
  }
  return std::nullopt;
}

void Endpoint::make_lossy() {
  if (!std::exchange(is_lossy_, true)) router().make_lossy(ns(), *this);
}

void Endpoint::revoke_subscriptions(const auto& must_end) {
  std::vector<std::pair<std::string, core::Tag>> revoked;
  for (const auto& [pattern, tag] : core::TopicMap::subscriptions_of(*this)) {
    if (must_end(pattern)) revoked.emplace_back(pattern, tag);
  }
  for (const auto& [pattern, tag] : revoked) {
    unsubscribe(pattern, tag);
    sinks().messages->on_revoked(pattern, tag);
  }
}

void Endpoint::revoke_forbidden_subscriptions() {
  Presence& presence = router().presence();
  presence.nicknames().check_login(*this);
  revoke_subscriptions(
      [this](std::string_view pattern) { return permit_subscribe(pattern).has_value(); });
  presence.refresh(*this);
}

void Endpoint::move_to(core::NamespaceIndex wanted) {
  if (wanted == ns()) return;
  router().flush();
  router().presence().on_leaving(*this);
  if (routes().topics.contains(*this, core::kRoom)) unsubscribe(core::kRoom, core::kUntagged);
  revoke_subscriptions([](std::string_view) { return true; });
  cancel_requests();
  set_ns(wanted);
}

void Endpoint::leave() {
  if (account() != nullptr) account()->usage->subscriptions -= limited_subscriptions();
  router().presence().on_leaving(*this);
  router().unsubscribe_all(ns(), *this, is_lossy_);
  cancel_requests();
}

Refusal Endpoint::request(std::uint64_t request, std::string_view topic, core::Message message,
                          core::Duration timeout) {
  if (timeout <= core::Duration::zero() || timeout > core::kMaxRequestTimeout) {
    return Error{ErrorCode::kSyntax, "a request's timeout is between 1ms and " +
                                         core::format_duration(core::kMaxRequestTimeout)};
  }
  if (auto refusal = core::check_topic(topic)) return refusal;
  if (auto refusal = auth::permit_publish(account(), topic)) return refusal;
  if (auto refusal = router().check_size(message)) return refusal;
  if (auto refusal = router().setup().memory.check_room_for_subscription()) return refusal;
  // Other brokers are not asked, so there a request without a responder times out.
  const bool is_forwarded =
      !core::is_internal(topic) && router().setup().brokers.should_forward(topic);
  if (!is_forwarded &&
      !router().has_subscribers(ns(), topic, can_answer_itself() ? nullptr : this) &&
      !routes().stored_topics.match(topic).has_queue) {
    return Error{ErrorCode::kNoResponders,
                 fmt::format("nobody who could answer is subscribed to {}", topic)};
  }
  spend_work(kSubscriptionWork);

  Requests& requests = router().requests();
  const std::string reply_topic = requests.open(*this, request, timeout);
  message.reply = reply_topic;
  const session::PublishResult result = publish(topic, message);
  if (result.refusal) requests.cancel(id(), request);
  if (result.stored) {
    storage().when_done(result.stored, [&requests, id = id(), request](const Refusal& refusal) {
      if (refusal) requests.fail(id, request, *refusal);
    });
  }
  return result.refusal;
}

bool Endpoint::is_person_in(std::string_view topic) const {
  return core::is_room(topic) && !router().presence().nicknames().nick_of(id()).empty();
}

void Endpoint::deliver(core::Delivery& delivery, core::Tag tag) {
  const core::Batch& batch = delivery.batch();
  if (is_echo(batch) || is_denied(batch.topic)) return;
  on_delivered(sinks().messages->on_messages(delivery, tag));
  ++delivery.receivers;
}

void Endpoint::deliver_replies(std::uint64_t request, std::span<const core::Message> replies,
                               core::ClientId /*publisher*/) {
  for (const core::Message& reply : replies) {
    count_delivery(sinks().replies->on_reply(request, reply), 1, reply.payload.size());
  }
}

void Endpoint::deliver_replayed(std::string_view topic, const core::Message& message, core::Tag tag,
                                core::Time stored_at) {
  if (is_denied(topic)) return;
  if (!core::is_room(topic)) stored_at = {};
  const core::Batch batch{.topic = topic, .messages = {&message, 1}, .stored_at = stored_at};
  core::Delivery delivery(batch, router().setup().loop.blocks());
  count_delivery(sinks().messages->on_messages(delivery, tag), 1, message.payload.size());
}

void Endpoint::deliver_job(const engine::JobDelivery& job) {
  count_delivery(sinks().jobs->on_job(job), 1, job.message.payload.size());
}

void Endpoint::count_delivery(std::size_t size, std::size_t messages, std::size_t payload_bytes) {
  routes().counters.count_out(messages, payload_bytes);
  on_delivered(size);
}

}  // namespace holler::pubsub
