#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "broker/engine/api/types.h"

namespace holler::engine {

// The queues and history that the broker was started with, but could not declare yet. A message
// for one of them is refused, as it would otherwise be confirmed and not stored. Any thread may use
// this.
class AwaitedDeclarations {
 public:
  void set(std::vector<std::string> patterns, std::vector<std::string> queues);

  Refusal check_topic(std::string_view topic) const { return has_any_ ? match(topic) : Refusal(); }
  Refusal check_queue(std::string_view name) const;

 private:
  Refusal match(std::string_view topic) const;

  std::atomic<bool> has_any_ = false;
  mutable std::mutex mutex_;
  std::vector<std::string> patterns_;
  std::vector<std::string> queues_;
};

}  // namespace holler::engine
