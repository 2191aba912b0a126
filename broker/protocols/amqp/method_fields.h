#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

// Reads or writes a method's fields, each in the form that its C++ type implies. A string is a
// short string unless it is marked with long_string() or field_table().
namespace holler::amqp {

template <class Bytes, bool kIsTable>
struct SizedField {
  Bytes& bytes;
};

template <class Bytes>
SizedField<Bytes, false> long_string(Bytes& bytes) {
  return {bytes};
}

template <class Bytes>
SizedField<Bytes, true> field_table(Bytes& bytes) {
  return {bytes};
}

template <class Bytes, bool kIsTable>
void transfer_field(auto& wire, SizedField<Bytes, kIsTable> field) {
  kIsTable ? wire.table_field(field.bytes) : wire.longstr_field(field.bytes);
}

template <class Field>
void transfer_field(auto& wire, Field& field) {
  using Type = std::remove_const_t<Field>;
  if constexpr (std::is_same_v<Type, bool>) {
    wire.bit_field(field);
  } else if constexpr (std::is_same_v<Type, std::uint8_t>) {
    wire.octet_field(field);
  } else if constexpr (std::is_same_v<Type, std::uint16_t>) {
    wire.short_field(field);
  } else if constexpr (std::is_same_v<Type, std::uint32_t>) {
    wire.long_field(field);
  } else if constexpr (std::is_same_v<Type, std::uint64_t>) {
    wire.longlong_field(field);
  } else {
    wire.shortstr_field(field);
  }
}

// `wire` is a Reader or a Writer.
template <class... Fields>
void transfer(auto& wire, Fields&&... fields) {
  (transfer_field(wire, std::forward<Fields>(fields)), ...);
}

}  // namespace holler::amqp
