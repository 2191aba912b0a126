#include "broker/engine/output_room.h"

#include <algorithm>
#include <utility>

namespace holler::engine {
namespace {

constexpr Duration kWaitForOutputRoom{5};

}  // namespace

OutputRoom::OutputRoom(Measure measure, Measure measure_small, const Time& now)
    : measure_(std::move(measure)), measure_small_(std::move(measure_small)), now_(now) {}

void OutputRoom::begin_group() {
  if (left() > 0) waiting_.clear();  // There was enough, so nobody needs a turn.
  room_ = measure_ ? measure_() : SIZE_MAX;
  small_room_ = measure_small_ ? measure_small_() : 0;
  taken_ = 0;
  turn_.reset();
  if (room_ == 0 || waiting_.empty()) return;
  turn_ = waiting_.front();
  waiting_.erase(waiting_.begin());
}

bool OutputRoom::ask(Use use) {
  if (left() > 0 && turn_.value_or(use) == use) return true;
  wait(use);
  return false;
}

void OutputRoom::wait(Use use) {
  if (std::ranges::find(waiting_, use) == waiting_.end()) waiting_.push_back(use);
}

Time OutputRoom::next_look() const {
  if (waiting_.empty()) return Time::max();
  return left() > 0 ? now_ : now_ + kWaitForOutputRoom;
}

}  // namespace holler::engine
