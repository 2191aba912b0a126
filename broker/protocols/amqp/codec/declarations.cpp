#include "broker/protocols/amqp/codec/declarations.h"

#include <fmt/format.h>

#include <utility>

#include "broker/core/text/text.h"
#include "broker/engine/api/validation.h"

namespace holler::amqp {
namespace {

using engine::QueueSpec;

// Queues store these as their annotations, so they must not change.
constexpr std::string_view kQuorumAnnotation = "quorum";
constexpr std::string_view kLazyAnnotation = " lazy";
constexpr std::string_view kUnlimitedAnnotation = " unlimited-deliveries";

// Each setting, and whether it agrees.
using Comparison = std::initializer_list<std::pair<std::string_view, bool>>;

core::Refusal first_difference(std::string_view what, std::string_view name, Comparison settings) {
  for (const auto& [setting, agrees] : settings) {
    if (agrees) continue;
    return core::Error{
        core::ErrorCode::kConflict,
        fmt::format("inequivalent arg '{}' for the {} {}; declare it as it is, or delete it first",
                    setting, what, core::quote(name))};
  }
  return std::nullopt;
}

bool is_from_amqp(const QueueSpec& spec) {
  return !spec.has_dead_letter_queue() && !spec.is_dead_letter_queue();
}

// A queue that AMQP declared must be asked for exactly as it is. For one that another protocol
// made, only the settings that the declaration gives must match.
core::Refusal compare(const QueueSpec& wanted, const engine::ExistingQueue& queue) {
  const QueueSpec& actual = queue.spec;
  const bool is_exact = is_from_amqp(actual);
  const auto agrees = [&](const auto& wanted_value, const auto& actual_value) {
    return wanted_value == actual_value || (!is_exact && !wanted_value);
  };
  const auto is_unlimited = [](const QueueSpec& spec) {
    return spec.annotations.ends_with(kUnlimitedAnnotation);
  };
  const bool overflows_alike =
      is_exact || !wanted.overflow.max_jobs || wanted.overflow.action == actual.overflow.action;
  return first_difference(
      "queue", queue.name,
      {{"durable", agrees(wanted.durable, actual.durable)},
       {"auto_delete", wanted.auto_delete == actual.auto_delete},
       {"x-message-ttl", agrees(wanted.expiry.ttl, actual.expiry.ttl)},
       {"x-expires", agrees(wanted.expiry.unused, actual.expiry.unused)},
       {"x-max-length",
        agrees(wanted.overflow.max_jobs, actual.overflow.max_jobs) && overflows_alike},
       {"x-max-length-bytes", agrees(wanted.overflow.max_bytes, actual.overflow.max_bytes)},
       {"x-overflow", agrees(wanted.overflow.action, actual.overflow.action)},
       {"x-dead-letter-exchange",
        wanted.has_dead_letter_exchange() == actual.has_dead_letter_exchange() &&
            wanted.dead_letters.exchange == actual.dead_letters.exchange},
       {"x-dead-letter-routing-key", wanted.dead_letters.key == actual.dead_letters.key},
       {"x-max-priority", is_exact ? wanted.max_priority == actual.max_priority
                                   : wanted.max_priority <= actual.max_priority},
       {"x-delivery-limit", agrees(wanted.retry.max_attempts, actual.retry.max_attempts) &&
                                is_unlimited(wanted) == is_unlimited(actual)},
       {"x-dead-letter-strategy",
        wanted.dead_letters.at_least_once == actual.dead_letters.at_least_once},
       {"x-single-active-consumer",
        wanted.has_single_active_consumer == actual.has_single_active_consumer},
       {"x-consumer-timeout", wanted.retry.deadline == actual.retry.deadline ||
                                  (!is_exact && wanted.retry.deadline == core::Duration(0))},
       {"arguments", !is_exact || wanted.annotations == actual.annotations}});
}

core::Refusal check_new(std::string_view name, const QueueSpec& spec) {
  if (!name.starts_with(engine::kReservedPrefix) || spec.server_named) return std::nullopt;
  return engine::reserved_name(name);
}

core::Refusal check_redeclaration(std::string_view name, const QueueSpec& spec,
                                  const engine::ExistingQueue& queue) {
  if (queue.declared_name != name && is_from_amqp(queue.spec)) {
    return core::Error{core::ErrorCode::kConflict,
                       fmt::format("another queue is shown as {}; choose a different name",
                                   core::quote(queue.name))};
  }
  if (spec.exclusive != queue.spec.exclusive) {
    return core::Error{core::ErrorCode::kLocked,
                       fmt::format("the queue {} was declared {} exclusive",
                                   core::quote(queue.name), spec.exclusive ? "without" : "with")};
  }
  return compare(spec, queue);
}

}  // namespace

QueueSpec spec_of(const QueueArguments& arguments) {
  QueueSpec spec{
      .durable = arguments.durable,
      .exclusive = arguments.exclusive,
      .auto_delete = arguments.auto_delete,
      .retry = {.deadline = arguments.consumer_timeout.value_or(core::Duration(0)),
                .reports_attempts = arguments.quorum || arguments.delivery_limit},
      .expiry = {.ttl = arguments.message_ttl, .unused = arguments.expires},
      .overflow = {arguments.max_length, arguments.max_bytes, arguments.overflow},
      .dead_letters = {.key = arguments.dead_letter_key, .at_least_once = arguments.at_least_once},
      .max_priority = arguments.max_priority,
      .has_single_active_consumer = arguments.single_active_consumer};
  if (arguments.delivery_limit) {
    spec.retry.max_attempts = static_cast<std::uint32_t>(*arguments.delivery_limit + 1);
  }
  if (arguments.dead_letter_exchange) {
    spec.dead_letters.target = QueueSpec::DeadLetters::Target::kExchange;
    spec.dead_letters.exchange = *arguments.dead_letter_exchange;
  }
  if (arguments.quorum) spec.annotations += kQuorumAnnotation;
  if (arguments.lazy) spec.annotations += kLazyAnnotation;
  if (arguments.unlimited_deliveries) spec.annotations += kUnlimitedAnnotation;
  return spec;
}

QueueArguments arguments_of(const QueueSpec& spec) {
  QueueArguments arguments{.durable = spec.durable,
                           .exclusive = spec.exclusive,
                           .auto_delete = spec.auto_delete,
                           .message_ttl = spec.expiry.ttl,
                           .expires = spec.expiry.unused,
                           .max_length = spec.overflow.max_jobs,
                           .max_bytes = spec.overflow.max_bytes};
  if (is_from_amqp(spec) || spec.overflow.max_jobs) arguments.overflow = spec.overflow.action;
  if (!is_from_amqp(spec)) return arguments;
  if (spec.has_dead_letter_exchange()) arguments.dead_letter_exchange = spec.dead_letters.exchange;
  arguments.dead_letter_key = spec.dead_letters.key;
  arguments.max_priority = spec.max_priority;
  if (spec.retry.max_attempts > 0) arguments.delivery_limit = spec.retry.max_attempts - 1;
  arguments.lazy = spec.annotations.find(kLazyAnnotation) != std::string::npos;
  arguments.unlimited_deliveries = spec.annotations.ends_with(kUnlimitedAnnotation);
  arguments.quorum = spec.annotations.starts_with(kQuorumAnnotation);
  arguments.at_least_once = spec.dead_letters.at_least_once;
  arguments.single_active_consumer = spec.has_single_active_consumer;
  if (spec.retry.deadline > core::Duration(0)) arguments.consumer_timeout = spec.retry.deadline;
  return arguments;
}

engine::DeclareQueue declare_queue(std::string name, const QueueArguments& arguments,
                                   bool server_named) {
  engine::DeclareQueue command{std::move(name), spec_of(arguments)};
  command.spec.server_named = server_named;
  command.check = [name = command.name, spec = command.spec,
                   limit = arguments.delivery_limit](const engine::ExistingQueue* existing) {
    if (auto refusal = engine::check_range("x-delivery-limit", limit, 0, INT32_MAX)) return refusal;
    return existing == nullptr ? check_new(name, spec) : check_redeclaration(name, spec, *existing);
  };
  return command;
}

engine::DeclareExchange declare_exchange(std::string name, const engine::ExchangeSpec& spec) {
  engine::DeclareExchange command{std::move(name), spec};
  command.check = [name = command.name, wanted = spec](const engine::ExchangeSpec& actual) {
    return first_difference("exchange", name,
                            {{"type", wanted.kind == actual.kind && wanted.delays == actual.delays},
                             {"durable", wanted.durable == actual.durable},
                             {"auto_delete", wanted.auto_delete == actual.auto_delete},
                             {"internal", wanted.internal == actual.internal},
                             {"alternate-exchange", wanted.alternate == actual.alternate}});
  };
  return command;
}

}  // namespace holler::amqp
