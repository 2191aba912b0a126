#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "broker/protocols/amqp/codec/wire.h"

// Field tables, with the type letters that RabbitMQ uses. A table here is its bytes, without the
// size prefix.
namespace holler::amqp {

constexpr int kMaxTableDepth = 32;

struct Value {
  char type = 'V';
  std::string_view bytes;  // Without the size, where the type has one.

  std::optional<std::int64_t> integer() const;  // Of any width.
  std::optional<double> real() const;
  std::optional<std::string_view> text() const;
  bool is_true() const { return type == 't' && bytes.front() != 0; }
  // Empty if the value is something else.
  std::string_view table() const { return type == 'F' ? bytes : std::string_view(); }
  std::string_view array() const { return type == 'A' ? bytes : std::string_view(); }
  // The value as text. Tables, arrays and void have none.
  std::optional<std::string> show() const;
};

struct Field {
  std::string_view name;
  Value value;
};

// Each removes and returns the first entry. A malformed table or array is left empty.
Field take_field(std::string_view& table);
Value take_value(std::string_view& array);

// Returns a void value (type 'V') if there is no such field.
Value find_field(std::string_view table, std::string_view name);

void append_value(std::string& array, const Value& value);

class TableWriter {
 public:
  TableWriter& add(std::string_view name, const Value& value);
  TableWriter& text(std::string_view name, std::string_view text) { return add(name, {'S', text}); }
  TableWriter& table(std::string_view name, std::string_view table) {
    return add(name, {'F', table});
  }
  TableWriter& flag(std::string_view name, bool flag);
  // The type is 'I', or one of 64 bits.
  TableWriter& integer(std::string_view name, std::int64_t number, char type = 'l');

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

TableWriter without_fields(std::string_view table, std::initializer_list<std::string_view> names);

}  // namespace holler::amqp
