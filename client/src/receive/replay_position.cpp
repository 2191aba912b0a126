#include "client/src/receive/replay_position.h"

#include <utility>

namespace holler::detail {

ReplayPosition::ReplayPosition(const SubscribeOptions& start)
    : last_count_(start.last), is_history_only_(start.history_only) {
  if (start.after > 0U) delivered_seq_ = start.after;
}

void ReplayPosition::fill(v1::Subscribe& subscribe) const {
  subscribe.set_tell_resume_after(true);
  if (last_count_ && !delivered_seq_) {
    subscribe.set_last(*last_count_);
  } else {
    subscribe.set_after(restarting_ ? 0 : delivered_seq_.value_or(0));
  }
}

void ReplayPosition::on_subscribed(const v1::Result& result) {
  const std::uint64_t newest = result.number();
  restarting_ = false;
  newest_seq_ = newest;
  has_caught_up_ = result.first_seq() == 0;
  replay_start_seq_ = result.first_seq() == 0 ? newest : result.first_seq() - 1;
  if (delivered_seq_ > newest) {  // The broker's store was replaced, so its seqs are unrelated.
    delivered_seq_.reset();
    last_count_.reset();
  }
  resumed_seq_ = delivered_seq_.value_or(0);
}

bool ReplayPosition::advance(const Batch& batch) {
  if (batch.seqs.empty()) return false;
  has_caught_up_ |= batch.seqs.back() >= newest_seq_;
  // The broker reports no gap for a replay after 0, so only seq 1 proves that nothing was trimmed.
  return std::exchange(delivered_seq_, batch.seqs.back()) == 0U && batch.seqs.front() != 1;
}

void ReplayPosition::on_replay_end(std::uint64_t seq) {
  has_caught_up_ |= seq != 0;
  // At 0, advance() must still check the first message for a gap.
  if (delivered_seq_ > 0U && delivered_seq_ < seq) delivered_seq_ = seq;
}

void ReplayPosition::on_disconnected() {
  restarting_ = false;
  if (!delivered_seq_) delivered_seq_ = replay_start_seq_;
}

}  // namespace holler::detail
