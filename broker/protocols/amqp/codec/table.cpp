#include "broker/protocols/amqp/codec/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace holler::amqp {
namespace {

constexpr bool has_size_prefix(char type) {
  return type == 'S' || type == 'x' || type == 'A' || type == 'F';
}

std::optional<std::size_t> fixed_size(char type) {
  switch (type) {
    case 'V':
      return 0;
    case 't':
    case 'b':
    case 'B':
      return 1;
    case 's':
    case 'u':
    case 'U':
      return 2;
    case 'I':
    case 'i':
    case 'f':
      return 4;
    case 'D':
      return 5;
    case 'l':
    case 'L':
    case 'd':
    case 'T':
      return 8;
    default:
      return std::nullopt;
  }
}

Value read_value(Reader& reader) {
  Value value{static_cast<char>(reader.number<std::uint8_t>())};
  if (has_size_prefix(value.type)) {
    reader.field(long_string(value.bytes));
  } else if (const auto size = fixed_size(value.type)) {
    value.bytes = reader.take(*size);
  } else {
    reader.fail();
  }
  return reader.has_failed() ? Value() : value;
}

bool has_valid_entries(std::string_view bytes, bool named, int depth) {
  if (depth > kMaxTableDepth) return false;
  Reader reader(bytes);
  while (!reader.rest().empty()) {
    if (named) reader.take(reader.number<std::uint8_t>());
    const Value value = read_value(reader);
    const bool nests = value.type == 'F' || value.type == 'A';
    if (nests && !has_valid_entries(value.bytes, value.type == 'F', depth + 1)) return false;
  }
  return reader.is_complete();
}

}  // namespace

bool is_table(std::string_view bytes) { return has_valid_entries(bytes, /*named=*/true, 1); }

std::optional<std::int64_t> Value::integer() const {
  const bool is_signed = std::string_view("bsUIlLT").find(type) != std::string_view::npos;
  if (!is_signed && type != 'B' && type != 'u' && type != 'i') return std::nullopt;
  std::uint64_t number = is_signed && (bytes.front() & 0x80) != 0 ? UINT64_MAX : 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return static_cast<std::int64_t>(number);
}

std::optional<double> Value::real() const {
  Reader reader(bytes);
  if (type == 'f') return static_cast<double>(std::bit_cast<float>(reader.number<std::uint32_t>()));
  if (type == 'd') return std::bit_cast<double>(reader.number<std::uint64_t>());
  if (type != 'D') return std::nullopt;
  const double divisor = std::pow(10.0, reader.number<std::uint8_t>());
  return static_cast<std::int32_t>(reader.number<std::uint32_t>()) / divisor;
}

std::optional<std::string_view> Value::text() const {
  if (type == 'S' || type == 'x') return bytes;
  return std::nullopt;
}

std::optional<std::string> Value::show() const {
  if (text()) return std::string(bytes);
  if (type == 't') return is_true() ? "true" : "false";
  if (const auto number = integer()) return std::to_string(*number);
  if (type == 'f') return fmt::format("{}", static_cast<float>(*real()));
  if (const auto number = real()) return fmt::format("{}", *number);
  return std::nullopt;
}

Field take_field(std::string_view& table) {
  Reader reader(table);
  Field field;
  reader.field(field.name);
  field.value = read_value(reader);
  table = reader.rest();
  return field;
}

Value take_value(std::string_view& array) {
  Reader reader(array);
  const Value value = read_value(reader);
  array = reader.rest();
  return value;
}

Value find_field(std::string_view table, std::string_view name) {
  while (!table.empty()) {
    if (const Field field = take_field(table); field.name == name) return field.value;
  }
  return {};
}

void append_value(std::string& array, const Value& value) {
  array.push_back(value.type);
  if (has_size_prefix(value.type)) {
    Writer(array).field(long_string(value.bytes));
  } else {
    array.append(value.bytes);
  }
}

TableWriter& TableWriter::add(std::string_view name, const Value& value) {
  Writer(bytes_).field(name);
  append_value(bytes_, value);
  return *this;
}

TableWriter& TableWriter::flag(std::string_view name, bool flag) {
  const char byte = flag ? 1 : 0;
  return add(name, {'t', {&byte, 1}});
}

TableWriter& TableWriter::integer(std::string_view name, std::int64_t number, char type) {
  std::string bytes;
  type == 'I' ? Writer(bytes).field(static_cast<std::uint32_t>(number))
              : Writer(bytes).field(static_cast<std::uint64_t>(number));
  return add(name, {type, bytes});
}

TableWriter without_fields(std::string_view table, std::initializer_list<std::string_view> names) {
  TableWriter rest;
  while (!table.empty()) {
    const Field field = take_field(table);
    if (std::ranges::find(names, field.name) == names.end()) rest.add(field.name, field.value);
  }
  return rest;
}

}  // namespace holler::amqp
