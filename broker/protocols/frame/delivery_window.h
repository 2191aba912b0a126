#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "broker/net/outbox.h"

namespace holler::frame {

// Flow control from broker to client: how many more bytes of Delivery frames the client accepts.
// Any window above 0 allows a frame of any size. Frames that find it closed wait here, in order.
class DeliveryWindow {
 public:
  static constexpr std::int64_t kUnlimited = INT64_MAX / 2;

  // False if the frame has to be withheld.
  bool try_take(std::size_t frame_size) {
    if (bytes_ <= 0) return false;
    bytes_ -= static_cast<std::int64_t>(frame_size);
    return true;
  }
  net::Outbox& withheld() { return withheld_; }

  // Widens the window, and sends the withheld frames that it now allows.
  void open(std::int64_t bytes, auto& connection) {
    bytes_ = std::min(bytes_ + bytes, kUnlimited);
    while (bytes_ > 0 && !withheld_.empty()) {
      bytes_ -= static_cast<std::int64_t>(connection.send_from(withheld_));
    }
  }

 private:
  net::Outbox withheld_;
  std::int64_t bytes_ = 0;
};

}  // namespace holler::frame
