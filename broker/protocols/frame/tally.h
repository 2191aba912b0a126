#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "broker/protocols/frame/convert.h"

namespace holler::frame {

// The Result of a Publish or a Settle, as the fate of each of its items becomes known.
class Tally {
 public:
  explicit Tally(std::uint64_t id) {
    if (id != 0) frame_.mutable_result()->set_id(id);
  }

  // The index of one more item.
  std::uint32_t next() { return items_++; }

  void refuse(std::uint32_t index, const core::Error& error) {
    auto& refusals = *frame_.mutable_result()->mutable_refusals();
    v1::Refusal* last = refusals.empty() ? nullptr : &*refusals.rbegin();
    if (last == nullptr || last->first() + last->count() != index || last_text_ != error.text) {
      // The texts are dropped before they can outgrow a frame.
      constexpr int kMostTexts = 100;
      last_text_ = error.text;
      last = refusals.Add();
      last->set_first(index);
      set_error(*last->mutable_error(),
                refusals.size() <= kMostTexts ? error : core::Error{error.code});
    }
    last->set_count(last->count() + 1);
  }

  // Null if none was asked for and nothing was refused.
  const v1::ServerFrame* result() const { return frame_.has_result() ? &frame_ : nullptr; }

  std::size_t unanswered = 0;

 private:
  v1::ServerFrame frame_;
  std::string last_text_;
  std::uint32_t items_ = 0;
};

}  // namespace holler::frame
