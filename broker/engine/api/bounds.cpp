#include "broker/engine/api/bounds.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>

#include "broker/core/limits.h"
#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "client/common/invisible.h"

namespace holler::engine {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr Duration kLongest = std::chrono::days(3650);
constexpr std::uint64_t kHuge = 1'000'000'000'000;

Refusal within(std::string_view name, std::optional<std::uint64_t> value, std::uint64_t least,
               std::uint64_t most) {
  if (!value || (*value >= least && *value <= most)) return std::nullopt;
  return Error{ErrorCode::kSyntax, fmt::format("{} is from {} to {}", name, least, most)};
}

Refusal within(std::string_view name, std::optional<Duration> value, Duration least) {
  if (!value || (*value >= least && *value <= kLongest)) return std::nullopt;
  return Error{ErrorCode::kSyntax,
               fmt::format("{} is from {} to {}", name, core::format_duration(least),
                           core::format_duration(kLongest))};
}

Refusal first_of(std::initializer_list<Refusal> refusals) {
  for (const Refusal& refusal : refusals) {
    if (refusal) return refusal;
  }
  return std::nullopt;
}

Refusal check_new_name(std::string_view name) {
  if (unicode::find_invisible(name)) return core::check_topic(name);
  if (core::check_topic(name) || name.size() + kDeadSuffix.size() > core::kMaxTopicSize) {
    return Error{
        ErrorCode::kBadTopic,
        core::quote(name) + " cannot name a queue: write it as a topic of up to 250 bytes"};
  }
  if (name.ends_with(kDeadSuffix)) {
    return Error{ErrorCode::kConflict,
                 "a name that ends in .dead is for dead letters, and comes with its queue"};
  }
  return std::nullopt;
}

Refusal check_sizes(std::initializer_list<std::string_view> names) {
  const auto fits = [](std::string_view name) { return name.size() <= core::kMaxNameSize; };
  if (std::ranges::all_of(names, fits)) return std::nullopt;
  return Error{ErrorCode::kSyntax, "a name or a routing key may have 255 bytes"};
}

Refusal check_envelope(const std::shared_ptr<const Envelope>& envelope) {
  return envelope ? within("expiration", envelope->expiration, Duration(0)) : Refusal();
}

struct Checker {
  Refusal operator()(const DeclareQueue& order) const {
    if (order.passive) return std::nullopt;
    const QueueTraits& traits = order.traits;
    if (traits.dead_letter_key && !traits.dead_letter_exchange) {
      return Error{ErrorCode::kSyntax, "x-dead-letter-routing-key needs x-dead-letter-exchange"};
    }
    return first_of({within("the size of a queue's name", order.name.size(), 1, core::kMaxNameSize),
                     check_sizes({traits.dead_letter_exchange.value_or(""),
                                  traits.dead_letter_key.value_or("")}),
                     within("x-message-ttl", traits.message_ttl, Duration(0)),
                     within("x-expires", traits.expires, Duration(1)),
                     within("x-max-priority", traits.max_priority, 0, UINT8_MAX),
                     within("x-delivery-limit", traits.delivery_limit, 0, INT32_MAX)});
  }
  Refusal operator()(const DeclareExchange& order) const {
    return check_sizes({order.name, order.traits.alternate.value_or("")});
  }
  Refusal operator()(const Bind& order) const { return check_sizes({order.key}); }
  Refusal operator()(const Declare& order) const {
    return first_of(
        {check_new_name(order.name), core::check_pattern(order.pattern),
         within("attempts", order.attempts, 1, 1'000'000), within("max", order.max, 1, kHuge),
         within("backoff", order.backoff, Duration(0)),
         within("deadline", order.deadline, Duration(1)), within("ttl", order.ttl, Duration(1))});
  }
  Refusal operator()(const Keep& order) const {
    return first_of({core::check_pattern(order.pattern), within("count", order.count, 1, kHuge),
                     within("age", order.age, Duration(1))});
  }
  Refusal operator()(const StartReplay& order) const {
    return first_of(
        {core::check_pattern(order.pattern), within("last", order.start.last, 0, kHuge)});
  }
  Refusal operator()(const Unbind& order) const {
    return core::check_stored_pattern(order.pattern);
  }
  Refusal operator()(const Forget& order) const {
    return core::check_stored_pattern(order.pattern);
  }
  Refusal operator()(const Peek& order) const { return within("count", order.count, 1, 1000); }
  Refusal operator()(const Consume& order) const {
    return within("prefetch", order.prefetch, 1, kMostHeldPerClient);
  }
  Refusal operator()(const Settle& order) const {
    return within("delay", order.delay, Duration(0));
  }
  Refusal operator()(const auto& /*order*/) const { return std::nullopt; }
};

}  // namespace

Refusal check(const PublishOptions& options) {
  return first_of({within("delay", options.delay, Duration(0)),
                   within("priority", options.priority, 0, 9),
                   within("the size of an id", options.id.size(), 0, core::kMaxNameSize),
                   within("the size of a key", options.key.size(), 0, core::kMaxNameSize),
                   check_envelope(options.envelope)});
}

Refusal check(const OwnedMessage& content) {
  return content.envelope ? check_envelope(content.envelope)
                          : Error{ErrorCode::kSyntax, "a message for an exchange must name one"};
}

Refusal check(const Order& order) { return std::visit(Checker(), order); }

Error no_queue_for_delay(std::string_view topic) {
  return {ErrorCode::kNoQueue,
          fmt::format("only a queue can delay a message, and none takes {}", topic)};
}

Error trimmed() {
  return {ErrorCode::kGap,
          "some of those messages are no longer kept; after=0 reads all that remains"};
}

Error too_many(std::string_view what, std::size_t most) {
  return {ErrorCode::kLimit, fmt::format("a broker may have {} {}", most, what)};
}

}  // namespace holler::engine
