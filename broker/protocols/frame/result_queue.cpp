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
  if (!outcome.stored) return;
  if (Run* last = entry.runs.empty() ? nullptr : &entry.runs.back();
      last != nullptr && last->first.command == outcome.stored.command &&
      last->first.index + last->count == outcome.stored.index &&
      last->first_item + last->count == index) {
    ++last->count;
    return;
  }
  const Run& run = entry.runs.emplace_back(Run{outcome.stored, index});
  ++entry.unanswered;
  context_.storage().when_answered(
      run.first.command, [this, &entry, &run](const engine::Answer& answer) {
        for (std::uint32_t at = 0; at < run.count; ++at) {
          if (const core::Refusal& refusal = answer.refusal_of(run.first.index + at)) {
            entry.result.refuse(run.first_item + at, *refusal);
          }
        }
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
