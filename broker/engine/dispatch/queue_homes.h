#pragma once

#include <optional>

#include "broker/engine/api/commands.h"

namespace holler::engine {

struct Consumer;
struct HeldJob;

// The brokers that have the jobs of remote queues. This broker keeps its own record of the
// consumers and held jobs of such a queue, and tells its home when one of them ends.
class QueueHomes {
 public:
  virtual void settle(ClientId client, const HeldJob& job, Settle::Action action,
                      std::optional<Duration> delay) = 0;
  virtual void cancel(const Consumer& consumer) = 0;

 protected:
  ~QueueHomes() = default;
};

}  // namespace holler::engine
