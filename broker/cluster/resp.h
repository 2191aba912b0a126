#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace holler::cluster {

// A part of a reply in RESP2, the protocol of Valkey and Redis, that has no parts of its own.
struct Value {
  enum class Kind : std::uint8_t { kText, kNumber, kNothing, kError, kTooLarge };

  Kind kind = Kind::kNothing;
  std::string text;
  std::size_t depth = 0;       // The arrays that it is in.
  std::size_t still_open = 0;  // Those of them that go on. At 0, its reply is complete.

  bool operator==(const Value&) const = default;
};

// Yields replies a value at a time. XREAD limits the number of entries but not their bytes, so a
// reader that builds whole replies, as hiredis's does, could not stay within the memory budget.
class RespReader {
 public:
  explicit RespReader(std::size_t largest_text) : largest_text_(largest_text) {}

  // Takes from the front of `input`, all of it unless a value is complete or it has failed.
  std::optional<Value> next(std::string_view& input);
  bool failed() const { return failed_; }

 private:
  std::optional<Value> read_line(std::string_view line);
  Value finish(Value value);

  const std::size_t largest_text_;
  std::string line_;
  Value text_;
  std::size_t text_missing_ = 0;     // With its line end.
  std::vector<std::uint64_t> left_;  // For each open array.
  bool failed_ = false;
};

}  // namespace holler::cluster
