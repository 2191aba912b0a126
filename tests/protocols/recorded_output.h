#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "broker/net/outbox.h"

namespace holler {

// Stands in for the sending side of a net::Connection.
struct RecordedOutput {
  void send(std::string_view more) { bytes += more; }
  std::size_t send_from(net::Outbox& waiting) {
    const core::Block piece = waiting.pop();
    send(piece.bytes());
    return piece.size();
  }

  std::string bytes;
};

}  // namespace holler
