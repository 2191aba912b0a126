#include "broker/engine/cluster/remote_counts.h"

#include <set>
#include <utility>

namespace holler::engine {

Obstacle RemoteCounts::gather(Task& task) {
  if (!catalog_.has_remote_queues() || !work_of(task).calls.empty()) return {};
  std::set<BrokerId> homes;
  for (const Queue* queue : catalog_.all()) {
    if (queue->is_remote()) homes.insert(queue->home);
  }
  std::vector<CallPtr>& calls = work_of(task).calls;
  for (const BrokerId home : homes) {
    const CallPtr& call = calls.emplace_back(links_.make_call(home));
    call->on_end = std::bind_front(&RemoteCounts::read, this);
    links_.send(call).set_count_queues(true);
  }
  return wait_for(task, calls);
}

void RemoteCounts::read(const Call& call) {
  Listings::Figures all;
  for (const peer::Reply::Counts& in : call.reply.counts()) {
    all[in.queue()] = {.consumers = in.consumers(),
                       .counts = {in.waiting(), in.delayed(), in.held()},
                       .oldest_age = Duration(in.oldest_age_ms())};
  }
  listings_.set_remote_counts(call.peer, std::move(all));
}

void RemoteCounts::reply(BrokerId peer, std::uint64_t call) {
  peer::Reply& reply = links_.reply(peer, call);
  for (const auto& [id, figures] : listings_.count_own_in_memory()) {
    peer::Reply::Counts& out = *reply.add_counts();
    out.set_queue(id);
    out.set_waiting(figures.counts.waiting);
    out.set_delayed(figures.counts.delayed);
    out.set_held(figures.counts.held);
    out.set_consumers(figures.consumers);
    out.set_oldest_age_ms(figures.oldest_age.count());
  }
}

}  // namespace holler::engine
