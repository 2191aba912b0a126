#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/store/job_store.h"

// How messages and definitions are laid out for a store. All of this is part of the format on disk.
namespace holler::store {

using core::Death;
using core::Envelope;

// A number takes seven bits a byte, lowest first. Bytes follow their length.
void put_number(std::string& out, std::uint64_t number);
void put_bytes(std::string& out, std::string_view bytes);
// What is optional follows a 1, or is a 0.

void put_optional(std::string& out, const std::optional<Duration>& duration);
void put_optional(std::string& out, const std::optional<std::string>& bytes);

// Zero in two bytes, which put_number() never writes. Where a number could stand, it therefore
// marks a different layout.
constexpr std::string_view kLayoutEscape{"\x80\x00", 2};

// A message starts with its topic, payload, headers and reply topic, and must be put last, because
// the rest is optional. Stores write that rest as kLayoutEscape and a RecordTail
// (record_tail.proto), which can gain fields.
void put_tagged_message(std::string& out, const OwnedMessage& message);
// Reads from the front what was put. Past the end it yields zeros and empty strings, and fails.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t number();
  std::string_view bytes();
  bool flag() { return number() != 0; }
  std::string text() { return std::string(bytes()); }
  Duration duration() { return Duration(static_cast<Duration::rep>(number())); }
  std::optional<Duration> optional_duration();
  std::optional<std::string> optional_text();
  OwnedMessage message();  // Also in the older layout, with the envelope's fields by position.

  // Fails if it is beyond `last`.
  template <class Enum>
  Enum choice(Enum last) {
    const std::uint64_t chosen = number();
    failed_ |= chosen > static_cast<std::uint64_t>(last);
    return failed_ ? last : static_cast<Enum>(chosen);
  }

  bool at_end() const { return rest_.empty(); }
  bool failed() const { return failed_; }

 private:
  Envelope positional_envelope();
  void read_tail(OwnedMessage& message);

  std::string_view rest_;
  bool failed_ = false;
};

}  // namespace holler::store
