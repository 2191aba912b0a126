#pragma once

#include <optional>

#include "broker/engine/api/commands.h"

namespace holler::engine {

struct Consumer;
struct HeldJob;

// How one job is settled. The fields are those of Settle.
struct Outcome {
  Settle::Action action = Settle::Action::kAck;
  std::optional<Duration> delay;
  std::string_view error;
};

// The brokers that have the jobs of remote queues. This broker keeps its own record of the
// consumers and held jobs of such a queue, and tells its home when one of them ends.
class QueueHomes {
 public:
  virtual void settle(ClientId client, const HeldJob& job, const Outcome& outcome) = 0;
  virtual void cancel(const Consumer& consumer) = 0;

 protected:
  ~QueueHomes() = default;
};

}  // namespace holler::engine
