#include "broker/engine/exchanges/definitions.h"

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

}  // namespace

void refuse_definition() {
  throw StoreError(StoreError::Kind::kUnknown,
                   "the store has an exchange, binding or queue that is damaged, or needs a newer "
                   "Holler");
}

Definition definition_of(const ExchangeDefinition& exchange) {
  const ExchangeSpec& spec = exchange.spec;
  std::string out(1, kDefinitionVersion);
  put_number(out, static_cast<std::uint64_t>(spec.kind));
  for (const bool flag : {spec.durable, spec.auto_delete, spec.internal}) {
    put_number(out, flag);
  }
  put_optional(out, spec.alternate);
  if (spec.delays) put_number(out, 1);
  return {kExchangeKind + exchange.name, std::move(out)};
}

std::optional<ExchangeDefinition> read_exchange(const Definition& definition) {
  if (!definition.key.starts_with(kExchangeKind)) return std::nullopt;
  FieldReader in = value_of(definition);
  ExchangeDefinition exchange{definition.key.substr(1),
                              {in.choice(ExchangeSpec::Kind::kHeaders), in.flag(), in.flag(),
                               in.flag(), in.optional_text()}};
  exchange.spec.delays = !in.at_end() && in.flag();
  expect_end(in);
  return exchange;
}

// Bindings that differ in any field are distinct, so every field is part of the key.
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
  if (definition.key.starts_with(kBindingKind)) expect_end(value_of(definition));
  return read_binding_key(definition.key);
}

std::string_view exchange_name_in(std::string_view key) {
  return key.starts_with(kExchangeKind) ? key.substr(1) : std::string_view();
}

std::optional<Bind> read_binding_key(std::string_view key) {
  if (!key.starts_with(kBindingKind)) return std::nullopt;
  FieldReader in(key.substr(1));
  Bind binding{in.text(), in.text(), in.flag(), in.text()};
  while (!in.at_end() && !in.failed()) binding.arguments.push_back({in.text(), in.optional_text()});
  expect_end(in);
  return binding;
}

}  // namespace holler::engine
