#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace holler::wire {

// With room for a token.
constexpr std::size_t kMaxHello = 7168;

// Tells from a connection's first bytes whether it opens with a Hello frame. Typed text cannot be
// mistaken for one: the frame's tag is the control byte 0x1A, and its size byte is never a line
// feed.
class HelloSniffer {
 public:
  enum class Result : std::uint8_t { kUndecided, kHello, kOther };

  // Takes the input in order. The result is final by the third byte.
  Result check(std::string_view input) {
    for (; result_ == Result::kUndecided && !input.empty(); input.remove_prefix(1)) {
      result_ = classify(static_cast<unsigned char>(input.front()));
    }
    return result_;
  }

 private:
  enum class Next : std::uint8_t { kSize, kSizeRest, kTag };

  Result classify(unsigned char byte) {
    constexpr unsigned char kHelloTag = 0x1A;
    constexpr unsigned char kShortestHello = 13;  // The tags, the sizes and "holler.v1".
    constexpr unsigned char kLargestRest = kMaxHello / 128;
    if (next_ == Next::kTag) return byte == kHelloTag ? Result::kHello : Result::kOther;
    const bool possible = next_ == Next::kSize ? byte >= kShortestHello : byte <= kLargestRest;
    next_ = byte < 0x80 ? Next::kTag : Next::kSizeRest;
    return possible ? Result::kUndecided : Result::kOther;
  }

  Next next_ = Next::kSize;
  Result result_ = Result::kUndecided;
};

}  // namespace holler::wire
