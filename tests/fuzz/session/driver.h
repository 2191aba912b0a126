#pragma once

#include <string>
#include <string_view>

#include "tests/fuzz/session/choices.h"

namespace holler::fuzz {

// A client's side of one protocol, without the socket.
class ProtocolDriver {
 public:
  virtual ~ProtocolDriver() = default;

  // The bytes that take a new connection through its handshake.
  virtual std::string greeting(Choices& choices) = 0;
  // The bytes of a well-formed command, which may use what the broker has sent so far.
  virtual std::string command(Choices& choices) = 0;
  // The size of the line, frame or response that `output` starts with, or 0 if it is incomplete.
  // Aborts unless it is well formed.
  virtual std::size_t check(std::string_view output) = 0;
};

}  // namespace holler::fuzz
