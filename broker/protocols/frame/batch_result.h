#pragma once

#include <cstdint>
#include <string>

#include "broker/protocols/frame/codec/convert.h"

namespace holler::frame {

// Builds the Result of a Publish or a Settle frame, which lists the refused items (messages or
// jobs) by their index. Consecutive items with the same error share one entry.
class BatchResult {
 public:
  explicit BatchResult(std::uint64_t id) {
    if (id != 0) frame_.mutable_result()->set_id(id);
  }

  void refuse(std::uint32_t index, const core::Error& error) {
    auto& refusals = *frame_.mutable_result()->mutable_refusals();
    v1::Refusal* last = refusals.empty() ? nullptr : &*refusals.rbegin();
    if (last == nullptr || last->first() + last->count() != index || last_text_ != error.text) {
      // Later entries carry only their code, so that the Result fits in a frame.
      constexpr int kMaxTexts = 100;
      last_text_ = error.text;
      last = refusals.Add();
      last->set_first(index);
      set_error(*last->mutable_error(),
                refusals.size() <= kMaxTexts ? error : core::Error{error.code});
    }
    last->set_count(last->count() + 1);
  }

  void add_outcome(std::uint32_t index, const engine::PublishOutcome& outcome) {
    v1::Outcome& added = *frame_.mutable_result()->add_outcomes();
    added.set_index(index);
    added.set_queues(outcome.queues);
    added.set_seq(outcome.seq);
    added.set_duplicate(outcome.is_duplicate);
  }

  // Null if the client asked for no Result and nothing was refused.
  const v1::ServerFrame* frame() const { return frame_.has_result() ? &frame_ : nullptr; }

 private:
  v1::ServerFrame frame_;
  std::string last_text_;
};

}  // namespace holler::frame
