#include "broker/engine/cluster/remote_counts.h"

#include <set>
#include <utility>

namespace holler::engine {
namespace {

Traffic read_traffic(const peer::Reply::Traffic& in) {
  return {{in.published(), in.published_per_second()}, {in.delivered(), in.delivered_per_second()}};
}

void write_traffic(const Traffic& traffic, peer::Reply::Traffic& out) {
  out.set_published(traffic.published.total);
  out.set_published_per_second(traffic.published.per_second);
  out.set_delivered(traffic.delivered.total);
  out.set_delivered_per_second(traffic.delivered.per_second);
}

}  // namespace

Obstacle RemoteCounts::gather(Task& task) {
  const bool in_detail = std::get<ListQueues>(task.submission.command).in_detail;
  if ((!catalog_.has_remote_queues() && !in_detail) || !work_of(task).calls.empty()) return {};
  bool asks_all = false;
  std::set<BrokerId> homes;
  for (const Queue* queue : listings_.queues_for(task.submission)) {
    if (queue->is_remote()) homes.insert(queue->home);
    asks_all |= in_detail && queue->is_durable();
  }
  if (asks_all) {
    for (const BrokerId peer : links_.peers()) homes.insert(peer);
  }
  if (homes.empty()) return {};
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
                       .oldest_age = Duration(in.oldest_age_ms()),
                       .traffic = read_traffic(in.traffic())};
  }
  listings_.set_remote_counts(call.peer, std::move(all));
  Listings::TrafficByQueue durable;
  for (const peer::Reply::Counts& in : call.reply.durable_traffic())
    durable[in.queue()] = read_traffic(in.traffic());
  listings_.set_durable_traffic(call.peer, std::move(durable));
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
    write_traffic(figures.traffic, *out.mutable_traffic());
  }
  for (const auto& [id, traffic] : listings_.own_durable_traffic()) {
    peer::Reply::Counts& out = *reply.add_durable_traffic();
    out.set_queue(id);
    write_traffic(traffic, *out.mutable_traffic());
  }
}

}  // namespace holler::engine
