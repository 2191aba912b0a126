#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// The wire encoding of AMQP's numbers, strings and bits. A field's C++ type chooses its encoding.
namespace holler::amqp {

using MethodId = std::uint32_t;  // The class id in the upper half, the method id in the lower.
using ChannelId = std::uint16_t;

constexpr std::size_t kMaxShortString = 255;

constexpr MethodId make_method_id(std::uint16_t class_index, std::uint16_t method_index) {
  return MethodId{class_index} << 16 | method_index;
}

// A string field is a short string unless it is wrapped by long_string() or field_table().
template <class Bytes, bool kIsTable>
struct LongField {
  Bytes& bytes;
};
template <class Bytes>
LongField<Bytes, false> long_string(Bytes& bytes) {
  return {bytes};
}
template <class Bytes>
LongField<Bytes, true> field_table(Bytes& bytes) {
  return {bytes};
}

// Whether `bytes` are a well-formed table, without its size prefix. Defined in table.cpp.
bool is_table(std::string_view bytes);

// Reads values off the front of some bytes. Reading past the end fails it and yields zeros.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  bool has_failed() const { return failed_; }
  bool is_complete() const { return !failed_ && rest_.empty(); }
  std::string_view rest() const { return rest_; }
  void fail() {
    failed_ = true;
    rest_ = {};
  }

  std::string_view take(std::size_t size) {
    bits_ = 0;
    if (size > rest_.size()) {
      fail();
      return {};
    }
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <std::unsigned_integral Number>
  Number number() {
    const std::string_view bytes = take(sizeof(Number));
    if (bytes.empty()) return 0;
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < sizeof(Number); ++i) {
      value = value << 8 | static_cast<unsigned char>(bytes[i]);
    }
    return static_cast<Number>(value);
  }

  void fields(auto&&... each) { (field(each), ...); }
  // Consecutive bits share an octet. No method has more than eight.
  void field(bool& value) {
    if (bits_ == 0) bits_ = 0x100U | number<std::uint8_t>();
    value = (bits_ & 1U) != 0;
    bits_ >>= 1U;
  }
  template <std::unsigned_integral Number>
  void field(Number& value) {
    value = number<Number>();
  }
  void field(std::string_view& value) { value = take(number<std::uint8_t>()); }
  template <bool kIsTable>
  void field(LongField<std::string_view, kIsTable> value) {
    value.bytes = take(number<std::uint32_t>());
    if (kIsTable && !is_table(value.bytes)) fail();
  }

 private:
  std::string_view rest_;
  unsigned bits_ = 0;  // The unread bits of the current octet, below a sentinel bit.
  bool failed_ = false;
};

// Appends values to a string.
class Writer {
 public:
  explicit Writer(std::string& out) : out_(out) {}

  void fields(const auto&... each) { (field(each), ...); }
  void field(std::unsigned_integral auto value) {
    next_bit_ = 0;
    const auto bytes = big_endian(value);
    out_.append(bytes.data(), bytes.size());
  }
  void field(bool value) {
    if (next_bit_ == 0) out_.push_back(0);
    if (value) out_.back() = static_cast<char>(out_.back() | 1 << next_bit_);
    ++next_bit_;
  }
  // Truncates what is too long for a short string.
  void field(std::string_view value) {
    value = value.substr(0, kMaxShortString);
    field(static_cast<std::uint8_t>(value.size()));
    out_.append(value);
  }
  template <class Bytes, bool kIsTable>
  void field(LongField<Bytes, kIsTable> value) {
    field(static_cast<std::uint32_t>(value.bytes.size()));
    out_.append(value.bytes);
  }

  // Prefixes what `fill` appends with its size.
  void sized(const auto& fill) {
    field(std::uint32_t{0});
    const std::size_t start = out_.size();
    fill();
    const auto size = big_endian(static_cast<std::uint32_t>(out_.size() - start));
    std::char_traits<char>::copy(out_.data() + start - size.size(), size.data(), size.size());
  }

 private:
  template <class Number>
  static std::array<char, sizeof(Number)> big_endian(Number value) {
    std::array<char, sizeof(Number)> bytes{};
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      bytes[i] = static_cast<char>(std::uint64_t{value} >> 8 * (bytes.size() - 1 - i));
    }
    return bytes;
  }

  std::string& out_;
  int next_bit_ = 0;
};

}  // namespace holler::amqp
