#include "broker/engine/lane/output_budget.h"

#include <algorithm>
#include <utility>

namespace holler::engine {

OutputBudget::OutputBudget(Measure measure, Measure measure_with_reserve, const Time& now)
    : measure_(std::move(measure)),
      measure_with_reserve_(std::move(measure_with_reserve)),
      now_(now) {}

bool OutputBudget::begin_group(bool yields) {
  if (left() > 0) waiting_.clear();  // There was enough, so no rotation is needed.
  budget_ = measure_ ? measure_() : SIZE_MAX;
  if (yields) budget_ = 0;
  with_reserve_ = measure_with_reserve_ ? measure_with_reserve_() : 0;
  only_use_.reset();
  if (budget_ == 0 || waiting_.empty()) return budget_ > 0;
  only_use_ = waiting_.front();
  waiting_.erase(waiting_.begin());
  return true;
}

std::size_t OutputBudget::end_group() {
  budget_ = left();
  with_reserve_ -= std::min(with_reserve_, taken_);
  return std::exchange(taken_, 0);
}

bool OutputBudget::ask(Use use) {
  if (left() > 0 && only_use_.value_or(use) == use) return true;
  wait(use);
  return false;
}

void OutputBudget::wait(Use use) {
  if (std::ranges::find(waiting_, use) == waiting_.end()) waiting_.push_back(use);
}

Time OutputBudget::next_run() const {
  constexpr Duration kPollInterval{5};
  if (waiting_.empty()) return Time::max();
  return left() > 0 ? now_ : now_ + kPollInterval;
}

}  // namespace holler::engine
