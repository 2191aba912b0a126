#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "broker/engine/lane/queue.h"

namespace holler::engine {

// What other brokers have agreed to for some entries of a Publish, and the copies that are due to
// their queues. Entries are named by their index.
class RemoteCopies {
 public:
  // Whether they have been asked about this entry.
  virtual bool covers(std::size_t index) const = 0;
  // Why one of them does not take it. Called at most once, as its queue may dead-letter it.
  virtual Refusal reject(std::size_t index, const OwnedMessage& message) = 0;
  // `id` is as PublishRunner::id_of() gives it.
  virtual void add(std::size_t index, const OwnedMessage& message, const std::string& id,
                   std::span<Queue* const> queues) = 0;

 protected:
  ~RemoteCopies() = default;
};

}  // namespace holler::engine
