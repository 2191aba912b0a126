#include "broker/server/memory/memory_throttle.h"

#include <utility>

#include "broker/server/connections/client_table.h"

namespace holler::server {

MemoryThrottle::MemoryThrottle(net::Loop& loop, ClientTable& clients, const MemoryBudget& memory)
    : clients_(clients), memory_(memory), timer_(loop, [this] {
        if (has_waiters()) timer_.start(kTick);
      }) {}

void MemoryThrottle::pause(core::ClientId client) {
  Client* found = clients_.find_open(client);
  if (found == nullptr || std::exchange(found->mutable_flow_state().is_paused_for_memory, true)) {
    return;
  }
  found->pause();
  paused_.push_back(client);
  timer_.start_if_idle(kTick);
}

bool MemoryThrottle::resume_if_room() {
  if (paused_.empty() || !memory_.may_resume_publishers()) return false;
  for (const core::ClientId id : std::exchange(paused_, {})) {
    if (Client* client = clients_.find(id)) {
      client->mutable_flow_state().is_paused_for_memory = false;
      client->resume();
    }
  }
  return true;
}

}  // namespace holler::server
