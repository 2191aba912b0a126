#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <unordered_map>

#include "broker/engine/lane/queue.h"

namespace holler::engine {

// For QueueRecord::settings.
std::string encode(const QueueSettings& settings);
// Throws StoreError for what it cannot read.
QueueSettings decode_settings(const std::string& bytes);

// Lets queues with equal settings share one object, which keeps an empty queue small.
class SettingsPool {
 public:
  std::shared_ptr<const QueueSettings> get(const std::string& encoded);

 private:
  std::unordered_map<std::string, std::weak_ptr<const QueueSettings>> settings_;
  std::size_t next_sweep_ = 0;  // The size at which entries that nobody uses are removed.
};

}  // namespace holler::engine
