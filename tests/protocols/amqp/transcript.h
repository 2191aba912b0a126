#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "broker/protocols/amqp/codec/frames.h"

namespace holler::amqp {

// Feeds `pieces` to a splitter. Returns each frame encoded again, and then any error.
inline std::vector<std::string> transcript(const std::vector<std::string_view>& pieces,
                                           std::size_t max_payload) {
  std::vector<std::string> seen;
  Splitter splitter;
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      Frame frame;
      const Splitter::Outcome outcome = splitter.next(piece, max_payload, frame);
      if (outcome == Splitter::Outcome::kNeedMore) break;
      if (outcome != Splitter::Outcome::kFrame) {
        seen.emplace_back(outcome == Splitter::Outcome::kTooLong ? "too long" : "malformed");
        return seen;
      }
      std::string& bytes = seen.emplace_back();
      append_frame(bytes, frame.type, frame.channel, [&](Writer&) { bytes.append(frame.payload); });
    }
    splitter.release();
  }
  return seen;
}

}  // namespace holler::amqp
