#include "client/src/send/settle_batcher.h"

#include <algorithm>

#include "proto/codec.h"

namespace holler::detail {
namespace {

constexpr std::size_t kLargestGroup = 4096;
// The broker would refuse a longer delay, and leave the job held.
constexpr Duration kLongestDelay = std::chrono::days(3650);

}  // namespace

void SettleBatcher::Group::encode(std::uint64_t id, std::string& out) const {
  v1::ClientFrame frame;
  v1::Settle& settle = *frame.mutable_settle();
  settle.set_id(id);
  settle.set_verdict(settlement.kind);
  settle.mutable_jobs()->Add(jobs.begin(), jobs.end());
  if (settlement.delay) {
    settle.set_delay_ms(wire_milliseconds(std::min(*settlement.delay, kLongestDelay)));
  }
  wire::append_frame(frame, out);
}

PendingFrame& SettleBatcher::add(std::uint64_t job, const Settlement& settlement) {
  if (empty() || groups_.back().settlement != settlement ||
      groups_.back().jobs.size() == kLargestGroup) {
    groups_.push_back({settlement});
  }
  groups_.back().jobs.push_back(job);
  return groups_.back().pending;
}

void SettleBatcher::take_frames(std::string& out) {
  for (const Group& group : take()) group.encode(0, out);
}

}  // namespace holler::detail
