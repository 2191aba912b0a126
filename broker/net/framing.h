#pragma once

#include <string>
#include <string_view>

#include "broker/core/buffer/block.h"
#include "broker/core/error.h"
#include "broker/core/text/units.h"

namespace holler::net {

// Carries a stream of lines as text messages, as a WebSocket does. It holds no message: both ways
// they pass in pieces, so the limits and the back-pressure of lines apply as they are.
class Framing {
 public:
  // Stands for a LF inside a message. No UTF-8 has this byte.
  static constexpr char kInnerLineEnd = '\xFF';

  virtual ~Framing() = default;

  // Takes all of `wire`, and returns its text with a LF after each message.
  virtual std::string unwrap(std::string_view wire) = 0;
  // The peer has said goodbye or broken the rules, and the rest of its input is ignored.
  virtual bool has_input_ended() const = 0;

  // `lines` may stop in the middle of one. Output of the framing's own goes with them.
  virtual core::Block wrap(std::string_view lines, core::BlockPool& pool) = 0;
  virtual bool has_own_output() const = 0;
  // How often a connection with nothing to send calls ping(), so that proxies keep it open.
  virtual core::Duration ping_interval() const = 0;
  virtual void ping() = 0;
  // The reason that end_output() will give.
  virtual void explain_end(core::ErrorCode code) = 0;
  // No more lines follow. May be called again.
  virtual void end_output() = 0;
};

}  // namespace holler::net
