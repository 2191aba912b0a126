#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "broker/core/buffer/block.h"
#include "broker/core/error.h"
#include "broker/core/text/units.h"

namespace holler::net {

// A layer between a session's byte stream and the socket, such as WebSocket. It buffers no whole
// message: bytes pass through in pieces, so the session's limits and back-pressure apply unchanged.
class Framing {
 public:
  // In unwrapped text, this replaces a LF inside a message. No UTF-8 has this byte.
  static constexpr char kInnerLineEnd = '\xFF';

  virtual ~Framing() = default;

  // Consumes all of `wire`, and returns the bytes for the session.
  virtual std::string unwrap(std::string_view wire) = 0;
  // The peer has closed or broken the protocol, and the rest of its input is ignored.
  virtual bool has_input_ended() const = 0;

  // Frames `bytes`, which may end anywhere, together with any control frames that are due.
  virtual core::Block wrap(std::string_view bytes, core::BlockPool& pool) = 0;
  // How many of `bytes` to wrap now, so that no message is fragmented without need.
  virtual std::size_t best_cut(std::string_view bytes) const = 0;
  // Whether control frames are due.
  virtual bool has_own_output() const = 0;
  // How often a connection with nothing to send calls ping(), so that proxies keep it open.
  virtual core::Duration ping_interval() const = 0;
  virtual void ping() = 0;
  // The reason that end_output() will give.
  virtual void explain_end(core::ErrorCode code) = 0;
  // No more output follows. May be called again.
  virtual void end_output() = 0;
};

}  // namespace holler::net
