#include "broker/cluster/sequence_tracker.h"

#include <cstddef>
#include <utility>

namespace holler::cluster {

SequenceTracker::Order SequenceTracker::check(const EntryHeader& header) {
  constexpr std::size_t kMaxSenders = 10'000;
  // Each restart of a broker makes a new sender, so those not seen recently are forgotten.
  if (senders_.size() >= kMaxSenders) {
    std::erase_if(senders_, [&](const auto& each) {
      return check_count_ - each.second.last_seen >= kMaxSenders / 2;
    });
  }
  const auto [found, is_new] = senders_.try_emplace(header.sender, Sender{header.number, 0});
  found->second.last_seen = ++check_count_;
  if (is_new) return header.follows_loss ? Order::kAfterGap : Order::kNext;
  if (header.number <= found->second.number) return Order::kDuplicate;
  const std::uint64_t missing = header.number - found->second.number - 1;
  if (missing > 0 && missing <= header.unconfirmed_before) return Order::kEarly;
  found->second.number = header.number;
  return missing == 0 ? Order::kNext : Order::kAfterGap;
}

}  // namespace holler::cluster
