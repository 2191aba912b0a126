#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include "broker/core/buffer/block.h"
#include "broker/net/events.h"
#include "broker/net/framing.h"
#include "broker/net/handles.h"
#include "broker/net/outbox.h"

namespace holler::net {

// The buffers and the ping timer that a Connection needs only if it has a Framing.
class FramedIo {
 public:
  // At each ping interval, a ping is queued if `prepare_ping` returns true.
  FramedIo(Loop& loop, std::unique_ptr<Framing> framing, std::function<bool()> prepare_ping);

  Framing& framing() const { return *framing_; }

  // Unwraps bytes from the socket into input().
  void receive(std::string_view wire);
  evbuffer* input() const { return input_.get(); }

  // Wraps up to `max_size` bytes from `outbox`, with any control frames that are due.
  core::Block next_piece(Outbox& outbox, std::size_t max_size, core::BlockPool& pool);
  // Bytes that have left the outbox and are not wrapped yet.
  std::size_t pending_output() const { return pending_output_.size(); }
  void discard_output();

 private:
  std::unique_ptr<Framing> framing_;
  Handle<evbuffer> input_;
  core::Block output_;
  std::string_view pending_output_;  // The end of `output_`.
  Timer ping_timer_;
};

}  // namespace holler::net
