#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/queue/content.h"

// How messages are laid out in a BLOB. All of this is part of the format on disk.
namespace holler::sqlite {

// XXH3, 64 bits.
std::uint64_t checksum(std::string_view bytes, std::uint64_t seed = 0);

// A number takes seven bits a byte, lowest first. Bytes follow their length.
void put_number(std::string& out, std::uint64_t number);
void put_bytes(std::string& out, std::string_view bytes);
void put_content(std::string& out, const queue::Content& content);

// Takes from the front what was put. Past the end it yields zeros and empty strings, and fails.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t number();
  std::string_view bytes();
  queue::Content content();

  bool at_end() const { return rest_.empty(); }
  bool failed() const { return failed_; }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

// Appends the checksum of `record`. The seed, such as the number of its row, ties it to its place.
void seal(std::string& record, std::uint64_t seed);
// What was sealed, or nothing if it has changed.
std::optional<std::string_view> unseal(std::string_view record, std::uint64_t seed);

// A record that holds one message and nothing else. pack() replaces what `record` held.
void pack(std::string& record, const queue::Content& content, std::uint64_t seed);
std::optional<queue::Content> unpack(std::string_view record, std::uint64_t seed);

}  // namespace holler::sqlite
