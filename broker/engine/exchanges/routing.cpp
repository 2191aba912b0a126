#include "broker/engine/exchanges/routing.h"

#include <algorithm>
#include <tuple>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/names.h"

namespace holler::engine {
namespace {

std::string_view match_mode(const Fields& arguments) {
  const auto found = std::ranges::find(arguments, "x-match", &Field::name);
  if (found == arguments.end()) return "all";
  return found->value ? std::string_view(*found->value) : std::string_view();
}

std::span<const std::string> keys_read_by(const Exchange& exchange,
                                          std::span<const std::string> keys) {
  const bool reads_keys = exchange.spec.kind == ExchangeSpec::Kind::kDirect ||
                          exchange.spec.kind == ExchangeSpec::Kind::kTopic;
  return reads_keys ? keys : keys.first(0);
}

bool matches_no_words(std::string_view pattern) {
  return pattern.find_first_not_of("#.") == std::string_view::npos;
}

}  // namespace

bool field_order(const Field& a, const Field& b) {
  return std::tie(a.name, a.value) < std::tie(b.name, b.value);
}

Refusal check_match_mode(const Fields& arguments) {
  const std::string_view mode = match_mode(arguments);
  if (mode == "all" || mode == "any" || mode == "all-with-x" || mode == "any-with-x") {
    return std::nullopt;
  }
  return core::Error{core::ErrorCode::kSyntax, "x-match is all, any, all-with-x or any-with-x"};
}

Routing::Routes& Routing::find(Exchange& start, const OwnedMessage& message,
                               const core::User* sender, std::span<const std::string> extra_keys) {
  ns_ = start.ns;
  part_ = &catalog_.in(ns_);
  visit_ = part_->exchanges.next_visit();
  message_ = &message;
  sender_ = sender != nullptr && !sender->rights.unlimited ? sender : nullptr;
  headers_.reset();
  routes_.queues.clear();
  routes_.is_published = routes_.is_provisional = false;
  routes_.denial.reset();
  routes_.delay = {};
  denied_queues_.clear();

  to_visit_.clear();
  reach(start);
  while (!to_visit_.empty()) {
    Exchange& exchange = *to_visit_.back();
    to_visit_.pop_back();
    if (&exchange == &part_->exchanges.topics() && is_public_topic(message.routing_key())) {
      routes_.is_published = may_publish(message.routing_key());
      if (!routes_.is_published) {
        routes_.denial = core::denial(sender_, "publish to " + core::quote(message.routing_key()));
      }
    }
    bool matched = match(exchange, message.routing_key());
    for (const std::string& key : keys_read_by(exchange, extra_keys)) {
      matched |= match(exchange, key);
    }
    if (exchange.spec.delays) routes_.delay = requested_delay();
    const CatalogChanges& changes = catalog_.uncommitted();
    routes_.is_provisional |= changes.has_exchange(ns_, exchange.name);
    if (matched || !exchange.spec.alternate) continue;
    routes_.is_provisional |= changes.has_exchange(ns_, *exchange.spec.alternate);
    if (Exchange* other = part_->exchanges.find(*exchange.spec.alternate)) reach(*other);
  }
  for (const Queue* queue : denied_queues_) {
    if (queue->last_visit == visit_ || routes_.denial) continue;
    // Knowing the name of a server-named queue is a right to send there, so it is not revealed.
    routes_.denial = core::denial(sender_, queue->spec().server_named
                                               ? "send to a queue that is bound there"
                                               : "send to the queue " + core::quote(queue->name));
  }
  return routes_;
}

void Routing::check_awaited(const Exchange& exchange, std::string_view key) {
  const AwaitedDeclarations* awaited = catalog_.awaited();
  if (awaited == nullptr || routes_.denial) return;
  if (exchange.name.empty()) {
    routes_.denial = awaited->check_queue(ns_, key);
  } else if (&exchange == &part_->exchanges.topics()) {
    routes_.denial = awaited->check_topic(ns_, key);
  }
}

// The right to send to a queue does not let a message in by way of a denied topic.
void Routing::check_denied(std::string_view key) {
  if (sender_ == nullptr || sender_->rights.deny.empty() || key.starts_with(core::kReplyPrefix))
    return;
  if (is_public_topic(key) ? sender_->rights.denies(key) : sender_->rights.denies_name(key)) {
    routes_.denial = core::denial(sender_, "publish to " + core::quote(key));
  }
}

bool Routing::match(Exchange& exchange, std::string_view key) {
  check_awaited(exchange, key);
  if (exchange.name.empty()) {
    Queue* queue = part_->find(key);
    if (queue != nullptr) reach(*queue, exchange, key);
    routes_.is_provisional |= queue == nullptr && catalog_.uncommitted().has_queue(ns_, key);
    return queue != nullptr;
  }
  const bool is_topics = &exchange == &part_->exchanges.topics();
  bool matched = is_topics && match_patterns(key);
  if (exchange.bindings.empty()) return matched;
  const auto take = [&](const Binding& binding) {
    matched = true;
    binding.queue != nullptr ? reach(*binding.queue, exchange, key) : reach(*binding.exchange);
  };
  switch (exchange.spec.kind) {
    case ExchangeSpec::Kind::kDirect:
      for (auto next = exchange.by_key.lower_bound({key, nullptr});
           next != exchange.by_key.end() && next->first == key; ++next) {
        take(*next->second);
      }
      break;
    case ExchangeSpec::Kind::kFanout:
      for (const auto& [id, binding] : exchange.bindings) take(binding);
      break;
    case ExchangeSpec::Kind::kHeaders:
      for (const auto& [id, binding] : exchange.bindings) {
        if (has_headers_for(binding)) take(binding);
      }
      break;
    case ExchangeSpec::Kind::kTopic:
      encode_routing_key(key, /*is_pattern=*/false, encoded_key_);
      exchange.by_pattern.match(encoded_key_, targets_);
      for (const auto& target : targets_) {
        const auto& binding = static_cast<const Binding&>(*target.subscriber);
        // As for subscribers, no wildcard matches the topic of the chat room.
        if (!is_topics || key != core::kRoom || binding.declared.key == key) take(binding);
      }
      break;
  }
  return matched;
}

bool Routing::match_patterns(std::string_view key) {
  check_denied(key);
  const std::string substitute =
      is_public_topic(key) ? "" : mask_invalid_words(key.empty() ? " " : key);
  const std::string_view topic = substitute.empty() ? key : substitute;
  routes_.is_provisional |= catalog_.uncommitted().has_removed_pattern_for(ns_, topic);
  bool matched = false;
  part_->patterns.match(topic, targets_);
  for (const auto& target : targets_) {
    auto& queue = static_cast<Queue&>(*target.subscriber);
    if (key.empty() && std::ranges::none_of(queue.patterns, matches_no_words)) continue;
    matched = true;
    reach(queue, part_->exchanges.topics(), key);
  }
  return matched;
}

const Fields& Routing::headers() {
  if (!headers_) {
    if (message_->envelope() != nullptr && read_fields_ != nullptr) {
      headers_ = read_fields_(message_->envelope()->properties);
    } else {
      headers_.emplace();
      for (std::string_view rest = message_->headers; !rest.empty();) {
        const auto [name, value] = core::take_header(rest);
        headers_->push_back({std::string(name), std::string(value)});
      }
    }
    std::ranges::sort(*headers_, field_order);
  }
  return *headers_;
}

// A dead letter that has waited once is not delayed again.
Duration Routing::requested_delay() {
  const Envelope* envelope = message_->envelope();
  if (envelope == nullptr || envelope->was_delayed) return {};
  const Fields& all = headers();
  const auto found = std::ranges::find(all, kDelayField, &Field::name);
  return Duration(found == all.end() ? 0
                                     : core::parse_number(found->value.value_or("")).value_or(0));
}

bool Routing::has_headers_for(const Binding& binding) {
  const Fields& all = headers();
  const std::string_view mode = match_mode(binding.declared.arguments);
  const bool any_will_do = mode.starts_with("any");
  for (const Field& wanted : binding.declared.arguments) {
    if (wanted.name == "x-match" || (wanted.name.starts_with("x-") && !mode.ends_with("-x"))) {
      continue;
    }
    const auto found = std::ranges::lower_bound(all, wanted, field_order);
    const bool is_there = found != all.end() && found->name == wanted.name &&
                          (!wanted.value || found->value == wanted.value);
    if (is_there == any_will_do) return is_there;
  }
  return !any_will_do;
}

void Routing::reach(Exchange& exchange) {
  if (std::exchange(exchange.last_visit, visit_) != visit_) to_visit_.push_back(&exchange);
}

void Routing::reach(Queue& queue, const Exchange& by, std::string_view key) {
  if (queue.last_visit == visit_) return;
  // As in the other protocols, the right to a topic covers every queue that takes the topic.
  const bool may_enter = sender_ == nullptr || (by.name == kTopicExchange && may_publish(key)) ||
                         sender_->rights.may_send_to(queue.name) ||
                         (queue.spec().server_named && !sender_->rights.denies_name(queue.name) &&
                          (by.name.empty() || sender_->rights.may_send_to(by.name)));
  if (may_enter) {
    queue.last_visit = visit_;
    routes_.queues.push_back(&queue);
  } else if (std::exchange(queue.last_denial, visit_) != visit_) {
    denied_queues_.push_back(&queue);
  }
}

bool Routing::may_publish(std::string_view key) const {
  if (sender_ == nullptr) return true;
  return is_public_topic(key) ? sender_->rights.may_publish(key)
                              : sender_->rights.may_publish_to_name(key);
}

}  // namespace holler::engine
