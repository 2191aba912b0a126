#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "broker/core/text/units.h"

namespace holler::frame {

// Flow control from client to broker: how many more bytes of Publish and Request frames the client
// may send. A paused publisher can still use up the credit that it has. To bound that memory, a
// thread's publishers share a budget.
class PublishCredit {
 public:
  static constexpr std::size_t kMinimum = 16 * core::kKiB;  // Also the initial credit.
  static constexpr std::size_t kMaximum = core::kMiB;

  // `publishers` counts the sessions of this thread that have published. It must outlive this.
  explicit PublishCredit(std::size_t& publishers) : publishers_(publishers) {}
  PublishCredit(const PublishCredit&) = delete;
  PublishCredit& operator=(const PublishCredit&) = delete;
  ~PublishCredit() { publishers_ -= has_published_ ? 1 : 0; }

  // False if no credit was left. Any credit above 0 allows a frame of any size.
  bool spend(std::size_t bytes) {
    if (!std::exchange(has_published_, true)) ++publishers_;
    return std::exchange(credit_, credit_ - static_cast<std::int64_t>(bytes)) > 0;
  }

  // Restores the credit to its share of `thread_budget` once a quarter of that is used. Returns
  // the bytes to grant, or 0.
  std::uint32_t refill(std::size_t thread_budget) {
    if (!has_published_) return 0;
    const auto full =
        static_cast<std::int64_t>(std::clamp(thread_budget / publishers_, kMinimum, kMaximum));
    if (credit_ > full / 4 * 3) return 0;
    return static_cast<std::uint32_t>(full - std::exchange(credit_, full));
  }

 private:
  std::size_t& publishers_;
  std::int64_t credit_ = kMinimum;
  bool has_published_ = false;
};

}  // namespace holler::frame
