#include "proto/splitter.h"

namespace holler::wire {

Splitter::Event Splitter::next(std::string_view& input, std::size_t max_frame) {
  constexpr std::size_t kLongestPrefix = 5;
  if (!is_mid_frame()) body_.clear();
  while (!prefix_done_) {
    if (input.empty()) return {};
    const auto byte = static_cast<unsigned char>(input.front());
    input.remove_prefix(1);
    size_ |= std::uint64_t{byte & 0x7FU} << (7U * prefix_size_++);
    prefix_done_ = byte < 0x80;
    if (size_ > max_frame || (!prefix_done_ && prefix_size_ == kLongestPrefix)) {
      return {Kind::kTooLong};
    }
  }

  std::string_view body = input.substr(0, size_ - body_.size());
  input.remove_prefix(body.size());
  if (body.size() < size_) {
    body = body_.append(body);
    if (body.size() < size_) return {};
  }
  const Event event{Kind::kFrame, body, prefix_size_ + body.size()};
  size_ = prefix_size_ = 0;
  prefix_done_ = false;
  return event;
}

void Splitter::release() {
  if (!is_mid_frame()) {
    std::string().swap(body_);
  } else if (body_.capacity() > 2 * body_.size()) {
    body_.shrink_to_fit();
  }
}

}  // namespace holler::wire
