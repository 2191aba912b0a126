#pragma once

#include <cstdint>
#include <functional>

#include "broker/core/error.h"

namespace holler::session {

// Moves a client between two brokers of a cluster. It subscribes on both, and they agree on a cut:
// the old one delivers the live messages before it, and the new one those after it. Both deliver
// messages that have a seq.
class Switchover {
 public:
  enum class Side : std::uint8_t { kLeaving, kArriving };
  using Callback = std::function<void(const core::Refusal&)>;

  // `token` is the same on both brokers. An arriving client gets no live messages before the cut.
  virtual core::Refusal begin(Side side, std::uint64_t token, std::uint64_t other_broker) = 0;
  // For the old broker. Calls `done` once it has delivered all history that is stored by now.
  virtual void catch_up(Callback done) = 0;
  // Whether a subscription of the client has yet to join the live messages.
  virtual bool is_replaying() const = 0;
  // Once both brokers have begun. Calls `done` at once or later, unless the client closes or
  // cancels first. If both succeed, what the client publishes on the new broker cannot overtake
  // what it has published on the old one.
  virtual void cut(Callback done) = 0;
  // Delivers all messages again, after a gap if any were left out.
  virtual void cancel() = 0;

 protected:
  ~Switchover() = default;
};

}  // namespace holler::session
