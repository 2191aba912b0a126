#include "broker/protocols/http/management/codec/tables.h"

#include <bit>
#include <cstdint>

#include "broker/protocols/amqp/codec/table.h"

namespace holler::http::management {
namespace {

// Returns the letter of its type.
char encode_value(const Tree& value, std::string& bytes) {
  if (value.is_string()) {
    bytes = value.get<std::string>();
    return 'S';
  }
  if (value.is_boolean()) {
    bytes.push_back(value.get<bool>() ? '\1' : '\0');
    return 't';
  }
  if (value.is_number_float()) {
    amqp::Writer(bytes).field(std::bit_cast<std::uint64_t>(value.get<double>()));
    return 'd';
  }
  if (value.is_number()) {
    const auto number = value.get<std::int64_t>();
    if (value.is_number_unsigned() && number < 0) reject("a number is too large for AMQP");
    amqp::Writer(bytes).field(static_cast<std::uint64_t>(number));
    return 'l';
  }
  if (value.is_object()) {
    bytes = to_table(value);
    return 'F';
  }
  for (const Tree& element : value) {
    std::string inner;
    const char type = encode_value(element, inner);
    amqp::append_value(bytes, {type, inner});
  }
  return value.is_array() ? 'A' : 'V';
}

Tree decode_value(const amqp::Value& value) {
  if (value.type == 't') return value.is_true();
  if (value.type == 'F') return from_table(value.bytes);
  if (const auto text = value.text()) return *text;
  if (const auto number = value.integer()) return *number;
  if (const auto number = value.real()) return *number;
  if (value.type != 'A') return nullptr;
  Tree array = Tree::array();
  for (std::string_view rest = value.bytes; !rest.empty();)
    array.push_back(decode_value(amqp::take_value(rest)));
  return array;
}

}  // namespace

std::string to_table(const Tree& object) {
  if (object.empty()) return {};
  if (!object.is_object()) reject("arguments and headers take a JSON object");
  amqp::TableWriter table;
  for (const auto& item : object.items()) {
    if (item.key().size() > amqp::kMaxShortString)
      reject("the name of an argument or header takes up to 255 bytes");
    std::string bytes;
    const char type = encode_value(item.value(), bytes);
    table.add(item.key(), {type, bytes});
  }
  return table.bytes();
}

Tree from_table(std::string_view table) {
  Tree object = Tree::object();
  while (!table.empty()) {
    const amqp::Field field = amqp::take_field(table);
    object.emplace(field.name, decode_value(field.value));
  }
  return object;
}

void reject_failure(const amqp::Failure& failure) {
  if (failure) reject(failure->text);
}

}  // namespace holler::http::management
