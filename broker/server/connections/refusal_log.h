#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace holler::server {

// Logs why connections were refused, but only a few a minute, since anyone can cause that.
class RefusalLog {
 public:
  explicit RefusalLog(std::function<void(std::string_view)> warn) : warn_(std::move(warn)) {}

  void write(std::string text) {
    constexpr std::size_t kMaxPerMinute = 5;
    if (const auto now = std::chrono::steady_clock::now(); now >= minute_ends_) {
      minute_ends_ = now + std::chrono::minutes(1);
      count_ = 0;
    }
    if (++count_ == kMaxPerMinute) text += "; no more of these are logged this minute";
    if (count_ <= kMaxPerMinute) warn_(text);
  }

 private:
  const std::function<void(std::string_view)> warn_;
  std::chrono::steady_clock::time_point minute_ends_;
  std::size_t count_ = 0;
};

}  // namespace holler::server
