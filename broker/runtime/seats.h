#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace holler::runtime {

// Counts connections from their accept to their end. One thread takes seats, and any frees them.
class Seats {
  struct Vacate {
    void operator()(Seats* seats) const { --seats->taken_; }
  };

 public:
  using Seat = std::unique_ptr<Seats, Vacate>;

  explicit Seats(std::size_t count) : count_(count) {}

  // Null if none is free.
  Seat take() {
    if (taken_ >= count_) return nullptr;
    ++taken_;
    return Seat(this);
  }

 private:
  const std::size_t count_;
  std::atomic<std::size_t> taken_ = 0;
};

}  // namespace holler::runtime
