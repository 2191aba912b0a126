#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proto/splitter.h"

namespace holler::wire {

// What a Splitter makes of a stream that comes in these pieces. A frame is "WIRE_SIZE:BODY".
inline std::vector<std::string> split(const std::vector<std::string_view>& pieces,
                                      std::size_t max_frame) {
  std::vector<std::string> found;
  Splitter splitter;
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const auto [kind, body, wire_size] = splitter.next(piece, max_frame);
      if (kind == Splitter::Kind::kTooLong) {
        found.emplace_back("too long");
        return found;
      }
      if (kind == Splitter::Kind::kFrame) {
        found.push_back(std::to_string(wire_size).append(":").append(body));
      }
    }
    splitter.release();
  }
  if (splitter.is_mid_frame()) {
    found.push_back("unfinished " + std::to_string(splitter.unfinished_size()));
  }
  return found;
}

}  // namespace holler::wire
