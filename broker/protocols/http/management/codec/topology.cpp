#include "broker/protocols/http/management/codec/topology.h"

#include <fmt/format.h>
#include <cstdint>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/protocols/amqp/codec/arguments.h"
#include "broker/protocols/amqp/codec/table.h"
#include "broker/protocols/http/management/codec/tables.h"

namespace holler::http::management {
namespace {

std::string arguments_in(const Tree& object) {
  std::optional<std::string> table = exact_in(object, "arguments");
  if (!table) return to_table(member(object, "arguments"));
  if (!amqp::is_table(*table)) reject("arguments_base64 is not an AMQP table");
  return std::move(*table);
}

void put_arguments(Tree& object, std::string_view table) {
  object["arguments"] = from_table(table);
  put_exact(object, "arguments", table);
}

}  // namespace

engine::DeclareQueue read_queue(std::string name, const Tree& object,
                                std::vector<std::string>* ignored) {
  if (name.empty()) reject("a queue needs a name");
  if (flag_in(object, "exclusive"))
    reject("an exclusive queue needs an AMQP connection to belong to");
  const std::string table = arguments_in(object);
  amqp::QueueArguments arguments;
  reject_failure(
      amqp::read_arguments(amqp::QueueDeclare{.durable = flag_in(object, "durable"),
                                              .auto_delete = flag_in(object, "auto_delete"),
                                              .arguments = table},
                           arguments, ignored));
  return amqp::declare_queue(std::move(name), arguments);
}

engine::DeclareExchange read_exchange(std::string name, const Tree& object,
                                      std::vector<std::string>* ignored) {
  const std::string type = name_in(object, "type", "direct");
  const std::string table = arguments_in(object);
  engine::ExchangeSpec spec;
  reject_failure(
      amqp::read_arguments(amqp::ExchangeDeclare{.type = type,
                                                 .durable = flag_in(object, "durable"),
                                                 .auto_delete = flag_in(object, "auto_delete"),
                                                 .internal = flag_in(object, "internal"),
                                                 .arguments = table},
                           spec, ignored));
  return amqp::declare_exchange(std::move(name), spec);
}

engine::Bind read_binding(engine::Bind binding, const Tree& object) {
  binding.key = name_in(object, "routing_key", "");
  binding.arguments = amqp::to_fields(arguments_in(object));
  return binding;
}

Tree define_queue(const engine::QueueSummary& queue) {
  Tree object{{"durable", queue.spec->durable}, {"auto_delete", queue.spec->auto_delete}};
  put_name(object, "name", queue.declared_name);
  put_arguments(object, amqp::write_arguments(amqp::arguments_of(*queue.spec)));
  return object;
}

Tree define_exchange(std::string_view name, const engine::ExchangeSpec& spec) {
  Tree object{{"type", amqp::type_of(spec)},
              {"durable", spec.durable},
              {"auto_delete", spec.auto_delete},
              {"internal", spec.internal}};
  put_name(object, "name", name);
  put_arguments(object, amqp::write_arguments(spec));
  return object;
}

Tree define_binding(const engine::Bind& binding) {
  Tree object{{"destination_type", binding.to_exchange ? "exchange" : "queue"}};
  put_name(object, "source", binding.source);
  put_name(object, "destination", binding.destination);
  put_name(object, "routing_key", binding.key);
  put_arguments(object, amqp::from_fields(binding.arguments));
  return object;
}

std::string properties_key(const engine::Bind& binding) {
  if (binding.arguments.empty()) return binding.key.empty() ? "~" : percent_encode(binding.key);
  // FNV-1a, which is the same on every broker. JSON sorts the arguments.
  std::uint64_t hash = 0xcbf29ce484222325;
  const std::string table = amqp::from_fields(binding.arguments);
  const Tree arguments = from_table(table);
  for (const char byte : is_all_utf8(arguments) ? to_text(arguments) : table) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  }
  return fmt::format("{}~{:x}", percent_encode(binding.key), hash);
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    if (core::is_letter(c) || (c >= '0' && c <= '9') || c == '.' || c == '-' || c == '_') {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

}  // namespace holler::http::management
