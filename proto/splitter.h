#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace holler::wire {

// Cuts a stream into length-delimited frames. It copies only a frame that spans two inputs, and
// only as the bytes arrive, so a size prefix alone costs no memory.
class Splitter {
 public:
  enum class Kind : std::uint8_t { kNeedMore, kFrame, kTooLong };
  struct Event {
    Kind kind = Kind::kNeedMore;
    std::string_view body;      // Valid as long as the input is, and until the next call.
    std::size_t wire_size = 0;  // With the prefix.
  };

  // Takes bytes from `input` up to the end of the next frame. kTooLong ends the stream.
  Event next(std::string_view& input, std::size_t max_frame);

  bool is_mid_frame() const { return prefix_size_ > 0; }
  std::size_t unfinished_size() const { return is_mid_frame() ? body_.size() : 0; }
  // Frees the frame that was last returned.
  void release();

 private:
  std::string body_;
  std::uint64_t size_ = 0;
  std::uint8_t prefix_size_ = 0;
  bool prefix_done_ = false;
};

}  // namespace holler::wire
