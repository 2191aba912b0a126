#pragma once

#include <algorithm>
#include <cstddef>

#include "broker/net/events.h"

namespace holler::server {

// Returns freed memory to the system once a burst is over; the allocator alone would keep it.
class HeapTrimmer {
 public:
  // To be called before the broker starts any thread.
  static void configure_allocator();

  explicit HeapTrimmer(net::Loop& loop);

  // An estimate of the memory in use now.
  void observe(std::size_t bytes) {
    current_ = bytes;
    recent_peak_ = std::max(recent_peak_, bytes);
  }

 private:
  void trim_if_shrunk();

  net::Loop& loop_;
  net::Timer timer_;
  std::size_t current_ = 0;
  std::size_t recent_peak_ = 0;
  std::size_t peak_ = 0;  // Since memory was last returned.
};

}  // namespace holler::server
