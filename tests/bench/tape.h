#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace holler::bench {

// Encoded messages, end to end.
class Tape {
 public:
  void append(std::string_view message) {
    bytes_ += message;
    starts_.push_back(bytes_.size());
  }

  [[nodiscard]] std::size_t size() const { return starts_.size() - 1; }

  [[nodiscard]] std::string_view slice(std::size_t first, std::size_t count) const {
    return {&bytes_[starts_[first]], starts_[first + count] - starts_[first]};
  }

  // How many whole messages from `first` on fit in so many bytes.
  [[nodiscard]] std::size_t fitting(std::size_t first, std::size_t bytes) const {
    const auto beyond = std::ranges::upper_bound(starts_, starts_[first] + bytes);
    return static_cast<std::size_t>(beyond - starts_.begin()) - first - 1;
  }

 private:
  std::string bytes_;
  std::vector<std::size_t> starts_{0};
};

}  // namespace holler::bench
