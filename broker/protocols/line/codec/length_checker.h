#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace holler::line {

// Detects that an unfinished line's payload has passed the limit, so that the line need not be
// buffered to its end. It looks at each byte of an escaped payload once.
class LengthChecker {
 public:
  // Until reset(), each call gets the same line, extended or edited.
  bool fits(std::string_view line, std::size_t max_payload);
  void reset() { *this = {}; }

 private:
  std::uint32_t scanned_ = 0;         // Bytes of the escaped payload that have been looked at,
  std::uint32_t unescaped_size_ = 0;  // and how many bytes those stand for.
};

}  // namespace holler::line
