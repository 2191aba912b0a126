#include "broker/engine/exchanges/definitions.h"

#include "broker/engine/api/names.h"
#include "broker/engine/api/work_queue.h"
#include "broker/engine/catalog/queue_settings.h"
#include "broker/store/packing.h"

namespace holler::engine {
namespace {

using store::FieldReader;
using store::put_bytes;
using store::put_number;
using store::put_optional;

constexpr char kBindingKind = 'b';
constexpr char kExchangeKind = 'e';
constexpr char kDefinitionVersion = 1;

FieldReader value_of(const Definition& definition) {
  if (!definition.value.starts_with(kDefinitionVersion)) refuse_definition();
  return FieldReader(std::string_view(definition.value).substr(1));
}

void expect_end(const FieldReader& in) {
  if (in.failed() || !in.at_end()) refuse_definition();
}

QueueSettings read_format_1_queue(const Definition& definition) {
  constexpr std::string_view kAtLeastOnce = " at-least-once";
  FieldReader in = value_of(definition);
  QueueSettings settings{{.durable = in.flag(), .exclusive = in.flag(), .auto_delete = in.flag()},
                         definition.key.substr(1)};
  QueueSpec& spec = settings.spec;
  spec.server_named = settings.declared_name.starts_with(kReservedPrefix);
  spec.expiry = {.ttl = in.optional_duration(), .unused = in.optional_duration()};
  spec.overflow = {in.optional_number(), in.optional_number()};
  if (in.flag())
    spec.overflow.action = in.choice(QueueSpec::Overflow::Action::kRejectAndDeadLetter);
  if (auto exchange = in.optional_text()) {
    spec.dead_letters = {QueueSpec::DeadLetters::Target::kExchange, std::move(*exchange)};
  }
  spec.dead_letters.key = in.optional_text();
  spec.max_priority = in.optional_number();
  if (const auto limit = in.optional_number())
    spec.retry.max_attempts = static_cast<std::uint32_t>(*limit + 1);
  spec.annotations = in.text();
  spec.retry.reports_attempts =
      spec.retry.max_attempts != 0 || spec.annotations.starts_with("quorum");
  if (const std::size_t at = spec.annotations.find(kAtLeastOnce); at != std::string::npos) {
    spec.annotations.erase(at, kAtLeastOnce.size());
    spec.dead_letters.at_least_once = true;
  }
  if (in.flag())
    settings.declarer = in.text();  // A copy of its rights follows, which nothing needs.
  if (in.failed()) refuse_definition();
  return settings;
}

}  // namespace

void refuse_definition() {
  throw StoreError(StoreError::Kind::kUnknown,
                   "the store has an exchange, binding or queue that is damaged, or needs a newer "
                   "Holler");
}

std::string settings_from_format_1(const QueueRecord& record, const Definition* definition) {
  if (definition != nullptr) {
    QueueSettings settings = read_format_1_queue(*definition);
    if (settings.declared_name == record.name) settings.declared_name.clear();
    return encode(settings);
  }
  const store::Policy& policy = record.policy;
  WorkQueue queue{
      .attempts = policy.attempts, .backoff = policy.backoff, .deadline = policy.deadline};
  if (policy.max != 0) queue.max = policy.max;
  if (policy.ttl != Duration(0)) queue.ttl = policy.ttl;
  return encode({record.dead_letters != 0 ? spec_of(queue) : dead_letter_spec_of(spec_of(queue))});
}

Definition definition_of(const ExchangeDefinition& exchange) {
  const ExchangeSpec& spec = exchange.spec;
  std::string out(1, kDefinitionVersion);
  put_number(out, static_cast<std::uint64_t>(spec.kind));
  for (const bool flag : {spec.durable, spec.auto_delete, spec.internal}) {
    put_number(out, flag);
  }
  put_optional(out, spec.alternate);
  return {kExchangeKind + exchange.name, std::move(out)};
}

std::optional<ExchangeDefinition> read_exchange(const Definition& definition) {
  if (!definition.key.starts_with(kExchangeKind)) return std::nullopt;
  FieldReader in = value_of(definition);
  ExchangeDefinition exchange{definition.key.substr(1),
                              {in.choice(ExchangeSpec::Kind::kHeaders), in.flag(), in.flag(),
                               in.flag(), in.optional_text()}};
  expect_end(in);
  return exchange;
}

// All of a binding tells it from others, so all of it is the key.
Definition definition_of(const Bind& binding) {
  std::string key(1, kBindingKind);
  put_bytes(key, binding.source);
  put_bytes(key, binding.destination);
  put_number(key, binding.to_exchange);
  put_bytes(key, binding.key);
  for (const Field& field : binding.arguments) {
    put_bytes(key, field.name);
    put_optional(key, field.value);
  }
  return {std::move(key), std::string(1, kDefinitionVersion)};
}

std::optional<Bind> read_binding(const Definition& definition) {
  if (!definition.key.starts_with(kBindingKind)) return std::nullopt;
  expect_end(value_of(definition));
  FieldReader in(std::string_view(definition.key).substr(1));
  Bind binding{in.text(), in.text(), in.flag(), in.text()};
  while (!in.at_end() && !in.failed()) binding.arguments.push_back({in.text(), in.optional_text()});
  expect_end(in);
  return binding;
}

}  // namespace holler::engine
