#include "broker/engine/lane/output_budget.h"

#include <algorithm>
#include <utility>

namespace holler::engine {

bool OutputBudget::begin_group(bool only_reserve) {
  if (left() > 0) waiting_uses_.clear();  // There was enough, so no rotation is needed.
  budget_ = room_.for_any ? room_.for_any() : SIZE_MAX;
  if (only_reserve) budget_ = 0;
  budget_with_reserve_ = room_.for_small ? room_.for_small() : 0;
  only_use_.reset();
  if (budget_ == 0 || waiting_uses_.empty()) return budget_ > 0;
  only_use_ = waiting_uses_.front();
  waiting_uses_.erase(waiting_uses_.begin());
  return true;
}

std::size_t OutputBudget::end_group() {
  budget_ = left();
  budget_with_reserve_ -= std::min(budget_with_reserve_, taken_bytes_);
  return std::exchange(taken_bytes_, 0);
}

bool OutputBudget::ask(Use use) {
  if (left() > 0 && only_use_.value_or(use) == use) return true;
  wait(use);
  return false;
}

void OutputBudget::wait(Use use) {
  if (std::ranges::find(waiting_uses_, use) == waiting_uses_.end()) waiting_uses_.push_back(use);
}

Time OutputBudget::next_run() const {
  constexpr Duration kPollInterval{5};
  if (waiting_uses_.empty()) return Time::max();
  return left() > 0 ? now_ : now_ + kPollInterval;
}

}  // namespace holler::engine
