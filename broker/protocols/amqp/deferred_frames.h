#pragma once

#include <cstddef>
#include <list>
#include <string>

#include "broker/protocols/amqp/codec/frames.h"

namespace holler::amqp {

// A queue of the frames that a channel cannot run yet. They are copied into chunks, so that memory
// is taken and freed as frames come and go.
class DeferredFrames {
 public:
  bool empty() const { return chunks_.empty(); }
  std::size_t memory_used() const { return memory_; }
  bool has_channel_close() const { return channel_closes_ > 0; }
  bool has_only_publishes() const { return other_methods_ == 0; }

  void push(const Frame& frame);
  // Its payload is valid until the next push() or pop().
  Frame front() const;
  void pop();

 private:
  std::list<std::string> chunks_;  // Each has whole frames.
  std::size_t popped_ = 0;         // Bytes of the first chunk.
  std::size_t memory_ = 0;
  std::size_t channel_closes_ = 0;
  std::size_t other_methods_ = 0;
};

}  // namespace holler::amqp
