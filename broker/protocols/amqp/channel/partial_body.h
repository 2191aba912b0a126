#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/core/text/units.h"

namespace holler::amqp {

// A body that arrives in several frames. It is kept in chunks and joined at the end, so that memory
// follows the bytes received. One string would double its capacity, for many senders at once.
class PartialBody {
 public:
  std::size_t size() const { return size_; }
  std::size_t memory_used() const { return memory_; }

  void append(std::string_view part) {
    if (part.empty()) return;
    if (chunks_.empty() || chunks_.back().capacity() - chunks_.back().size() < part.size()) {
      chunks_.emplace_back().reserve(std::max(part.size(), std::min(size_, kChunkSize)));
      memory_ += sizeof(std::string) + chunks_.back().capacity();
    }
    chunks_.back().append(part);
    size_ += part.size();
  }

  // Returns all of it, with `last_part` at the end, and is then empty.
  std::string take(std::string_view last_part) {
    if (chunks_.empty()) return std::string(last_part);
    std::string whole;
    whole.reserve(std::exchange(size_, 0) + last_part.size());
    for (std::string& chunk : std::exchange(chunks_, {})) whole.append(std::exchange(chunk, {}));
    whole.append(last_part);
    memory_ = 0;
    return whole;
  }

 private:
  static constexpr std::size_t kChunkSize = 64 * core::kKiB;

  std::vector<std::string> chunks_;
  std::size_t size_ = 0;
  std::size_t memory_ = 0;
};

}  // namespace holler::amqp
