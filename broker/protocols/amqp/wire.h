#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// AMQP's numbers, strings and bits, as they stand in a frame.
namespace holler::amqp {

using MethodId = std::uint32_t;  // The class, then the method.
using ChannelId = std::uint16_t;

constexpr std::size_t kMaxShortString = 255;

constexpr MethodId make_method_id(std::uint16_t class_index, std::uint16_t method_index) {
  return MethodId{class_index} << 16 | method_index;
}

// Takes values off the front of some bytes. Past their end it gives zeros, and has failed for good.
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

  // Neighbouring bits share an octet. No method has more than eight.
  void bit_field(bool& value) {
    if (bits_ == 0) bits_ = 0x100U | number<std::uint8_t>();
    value = (bits_ & 1U) != 0;
    bits_ >>= 1U;
  }
  void octet_field(std::uint8_t& value) { value = number<std::uint8_t>(); }
  void short_field(std::uint16_t& value) { value = number<std::uint16_t>(); }
  void long_field(std::uint32_t& value) { value = number<std::uint32_t>(); }
  void longlong_field(std::uint64_t& value) { value = number<std::uint64_t>(); }
  void shortstr_field(std::string_view& value) { value = take(number<std::uint8_t>()); }
  void longstr_field(std::string_view& value) { value = take(number<std::uint32_t>()); }
  // Fails unless the whole table is well formed.
  void table_field(std::string_view& value);

 private:
  std::string_view rest_;
  unsigned bits_ = 0;  // Those still to be read, below a marker.
  bool failed_ = false;
};

// Appends values to a string.
class Writer {
 public:
  explicit Writer(std::string& out) : out_(out) {}

  template <std::unsigned_integral Number>
  void number(Number value) {
    next_bit_ = 0;
    const auto bytes = big_endian(value);
    out_.append(bytes.data(), bytes.size());
  }

  void bit_field(bool value) {
    if (next_bit_ == 0) out_.push_back(0);
    if (value) out_.back() = static_cast<char>(out_.back() | 1 << next_bit_);
    ++next_bit_;
  }
  void octet_field(std::uint8_t value) { number(value); }
  void short_field(std::uint16_t value) { number(value); }
  void long_field(std::uint32_t value) { number(value); }
  void longlong_field(std::uint64_t value) { number(value); }
  // Cuts what is too long.
  void shortstr_field(std::string_view value) {
    value = value.substr(0, kMaxShortString);
    number(static_cast<std::uint8_t>(value.size()));
    out_.append(value);
  }
  void longstr_field(std::string_view value) {
    number(static_cast<std::uint32_t>(value.size()));
    out_.append(value);
  }
  void table_field(std::string_view value) { longstr_field(value); }

  // Writes the size of what `fill` appends, and then that.
  void sized(const auto& fill) {
    number(std::uint32_t{0});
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
