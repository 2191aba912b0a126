#include "client/src/send/settle_batcher.h"

#include <algorithm>

#include "proto/codec.h"

namespace holler::detail {
namespace {

// The broker would refuse a longer delay, and leave the job held.
constexpr Duration kLongestDelay = std::chrono::days(3650);

}  // namespace

void SettleBatcher::Group::encode(std::uint64_t id, std::string& out) const {
  v1::ClientFrame frame;
  v1::Settle& settle = *frame.mutable_settle();
  settle.set_id(id);
  settle.set_verdict(settlement.kind);
  if (!settlement.error.empty()) settle.set_error(settlement.error);
  settle.mutable_jobs()->Add(jobs.begin(), jobs.end());
  if (settlement.delay) {
    settle.set_delay_ms(wire_milliseconds(std::min(*settlement.delay, kLongestDelay)));
  }
  wire::append_frame(frame, out);
}

bool SettleBatcher::has_jobs_of(std::uint64_t connection) const {
  return std::ranges::any_of(
      groups_, [&](const Group& group) { return group.pending.connection == connection; });
}

PendingFrame& SettleBatcher::add(const JobRef& job, const Settlement& settlement) {
  if (empty() || groups_.back().settlement != settlement ||
      groups_.back().pending.connection != job.connection ||
      groups_.back().jobs.size() == kLargestGroup) {
    groups_.push_back({settlement});
    groups_.back().pending.connection = job.connection;
  }
  groups_.back().jobs.push_back(job.id);
  return groups_.back().pending;
}

void SettleBatcher::take_frames(std::uint64_t connection, std::string& out) {
  for (const Group& group : groups_) {
    if (group.pending.connection == connection) group.encode(0, out);
  }
  discard(connection);
}

void SettleBatcher::discard(std::uint64_t connection) {
  std::erase_if(groups_,
                [&](const Group& group) { return group.pending.connection == connection; });
}

}  // namespace holler::detail
