#include "broker/protocols/http/exchange_handlers.h"

#include <string_view>

#include "broker/core/optional.h"

namespace holler::http {
namespace {

// The describe_ functions make the JSON objects that openapi.yaml specifies.

Json describe_exchange(const engine::ExchangeSummary& exchange) {
  const engine::ExchangeSpec& spec = exchange.spec;
  Json object;
  object.put_bytes("name", exchange.name)
      .put("type", engine::kExchangeKindNames.at(static_cast<std::size_t>(spec.kind)))
      .put("durable", spec.durable)
      .put("auto_delete", spec.auto_delete)
      .put("internal", spec.internal)
      .put("delays", spec.delays)
      .put("bindings", exchange.binding_count);
  return spec.alternate ? object.put_bytes("alternate", *spec.alternate) : object;
}

Json describe_argument(const engine::Field& argument) {
  Json object;
  object.put("name", argument.name);
  if (!argument.value) return object;
  std::string_view value = *argument.value;
  if (value.size() > engine::kNonTextMark.size() && value.starts_with(engine::kNonTextMark)) {
    value.remove_prefix(engine::kNonTextMark.size() + 1);
  }
  return object.put_bytes("value", value);
}

Json describe_binding(const engine::Bind& binding) {
  return Json()
      .put_bytes("destination", binding.destination)
      .put("destination_type", binding.to_exchange ? "exchange" : "queue")
      .put_bytes("key", binding.key)
      .put_each("arguments", binding.arguments, describe_argument);
}

Json describe_bindings(const engine::ExchangeSummary& exchange) {
  return Json()
      .put_each("bindings", exchange.bindings, describe_binding)
      .put("omitted", exchange.binding_count - exchange.bindings.size());
}

}  // namespace

void run_exchange_handler(const Call& call, session::Storage& storage, Responder& responder) {
  const bool is_for_one = call.route->operation == Operation::kListBindings;
  storage.submit(engine::ListExchanges{core::value_if(is_for_one, call.argument)},
                 [&responder, is_for_one](const engine::Answer& answer) {
                   if (answer.refusal) {
                     responder.refuse(*answer.refusal);
                     return;
                   }
                   const auto& exchanges = answer.results->exchanges;
                   responder.respond_json(
                       is_for_one ? describe_bindings(exchanges.at(0))
                                  : Json().put_each("exchanges", exchanges, describe_exchange));
                 });
}

}  // namespace holler::http
