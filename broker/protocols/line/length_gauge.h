#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace holler::line {

// Tells when a growing line can no longer fit, looking at each byte of its payload once.
class LengthGauge {
 public:
  // `line` is the line of the last call, grown or edited, unless reset() came between.
  bool fits(std::string_view line, std::size_t max_payload);
  void reset() { *this = {}; }

 private:
  std::uint32_t measured_ = 0;  // Bytes of the escaped payload.
  std::uint32_t unescaped_ = 0;
};

}  // namespace holler::line
