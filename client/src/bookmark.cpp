#include "client/src/bookmark.h"

#include <utility>

namespace holler::detail {

Bookmark::Bookmark(const SubscribeOptions& start) : last_(start.last) {
  if (start.after > 0U) seen_ = start.after;
}

void Bookmark::fill(v1::Subscribe& subscribe) const {
  subscribe.set_tell_resume_after(true);
  if (last_ && !seen_) {
    subscribe.set_last(*last_);
  } else {
    subscribe.set_after(falling_back_ ? 0 : seen_.value_or(0));
  }
}

void Bookmark::on_subscribed(const v1::Result& result) {
  const std::uint64_t newest = result.number();
  falling_back_ = false;
  start_ = result.first_seq() == 0 ? newest : result.first_seq() - 1;
  if (seen_ > newest) {  // The broker has another store now, with other numbers.
    seen_.reset();
    last_.reset();
  }
  resumed_at_ = seen_.value_or(0);
}

bool Bookmark::note(const Batch& batch) {
  if (batch.seqs.empty()) return false;
  // The broker finds no gap after 0, so only the very first seq proves that there is none.
  return std::exchange(seen_, batch.seqs.back()) == 0U && batch.seqs.front() != 1;
}

void Bookmark::on_passed(std::uint64_t seq) {
  // At 0, note() has yet to judge the first message.
  if (seen_ > 0U && seen_ < seq) seen_ = seq;
}

void Bookmark::on_disconnected() {
  falling_back_ = false;
  if (!seen_) seen_ = start_;
}

}  // namespace holler::detail
