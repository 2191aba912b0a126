#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace holler::cluster {

// A scalar in a reply in RESP2, the protocol of Valkey and Redis.
struct RespValue {
  enum class Kind : std::uint8_t { kText, kNumber, kNothing, kError, kTooLarge };

  Kind kind = Kind::kNothing;
  std::string text;
  std::size_t depth = 0;       // How many arrays enclose it.
  std::size_t still_open = 0;  // How many of those continue after it; 0 ends the reply.

  bool operator==(const RespValue&) const = default;
};

// Yields replies a value at a time. XREAD limits the number of entries but not their bytes, so a
// reader that builds whole replies, as hiredis's does, could not stay within the memory budget.
class RespReader {
 public:
  explicit RespReader(std::size_t max_string_size) : max_string_size_(max_string_size) {}

  // Consumes `input` up to the end of the next value, or all of it if that is incomplete.
  std::optional<RespValue> next(std::string_view& input);
  bool failed() const { return failed_; }

 private:
  std::optional<RespValue> read_line(std::string_view line);
  RespValue finish(RespValue value);

  const std::size_t max_string_size_;
  std::string line_;
  RespValue text_;
  std::size_t text_missing_ = 0;              // With its line end.
  std::vector<std::uint64_t> elements_left_;  // The elements still to come in each open array.
  bool failed_ = false;
};

}  // namespace holler::cluster
