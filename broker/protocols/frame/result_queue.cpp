#include "broker/protocols/frame/result_queue.h"

namespace holler::frame {

void ResultQueue::begin_frame(std::uint64_t id) {
  entries_.push_back({BatchResult(id)});
  next_index_ = 0;
}

void ResultQueue::add(const session::PublishResult& outcome) {
  Entry& entry = entries_.back();
  const std::uint32_t index = next_index_++;
  if (outcome.refusal) entry.result.refuse(index, *outcome.refusal);
  if (outcome.command == 0) return;
  ++entry.unanswered;
  context_.storage().when_answered(outcome.command, [this, &entry, index](const auto& answer) {
    if (answer.refusal) entry.result.refuse(index, *answer.refusal);
    count_answer(entry);
  });
}

void ResultQueue::count_answer(Entry& entry) {
  --entry.unanswered;
  const bool had_several = entries_.size() > 1;
  for (; !entries_.empty() && entries_.front().unanswered == 0; entries_.pop_front()) {
    if (const v1::ServerFrame* frame = entries_.front().result.frame()) writer_.write(*frame);
  }
  if (!had_several) return;
  context_.storage().set_deferred_answers(entries_.empty() ? 0 : entries_.size() - 1);
}

}  // namespace holler::frame
