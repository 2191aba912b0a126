#pragma once

#include <map>
#include <vector>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/cluster/peer_links.h"

namespace holler::engine {

// Sends a remote queue's home the jobs that this broker has for it: dead letters, and what was in
// the queue when it moved. They wait in the store in memory until the home has them.
class JobForwarder {
 public:
  JobForwarder(Lane& memory, Catalog& catalog, PeerLinks& links, const Time& now)
      : memory_(memory), catalog_(catalog), links_(links), now_(now) {}

  void run();
  bool is_busy() const { return !transfers_.empty() || !memory_.queues_to_forward.empty(); }

 private:
  struct Transfer {
    CallPtr call;
    std::vector<JobId> jobs;  // Held for that call.
    std::size_t bytes = 0;
    Time next_try;
    bool is_next_rejected = false;  // The queue is full, and dead-letters what it rejects.
  };

  // False once there is nothing more to send.
  bool step(Queue& queue, Transfer& transfer);
  void finish_call(Queue& queue, Transfer& transfer) const;
  std::vector<Job> take_jobs(Queue& queue, Amount most) const;

  Lane& memory_;
  Catalog& catalog_;
  PeerLinks& links_;
  const Time& now_;
  std::map<QueueId, Transfer> transfers_;
  std::size_t bytes_in_flight_ = 0;
};

}  // namespace holler::engine
