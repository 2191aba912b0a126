#include "broker/net/loop.h"

#include <event2/event.h>

#include <chrono>

#include "broker/net/connection.h"

namespace holler::net {
namespace {

// A slice takes a millisecond or two. A write costs about as much as copying kWriteCost bytes.
constexpr std::size_t kSliceCost = 8 * core::kMiB;
constexpr std::size_t kWriteCost = 32 * core::kKiB;
constexpr std::size_t kManyWrites = 32;
constexpr std::size_t kMostPartialRecords = 16;
constexpr std::chrono::microseconds kLongestGathering{1000};

Handle<event_base> make_base() {
  const std::unique_ptr<event_config, decltype(&event_config_free)> config(event_config_new(),
                                                                           event_config_free);
  event_config_set_flag(config.get(), EVENT_BASE_FLAG_NOLOCK);
  return own(event_base_new_with_config(config.get()));
}

}  // namespace

Loop::Loop()
    : base_(make_base()), read_buffer_(std::make_unique_for_overwrite<char[]>(kReadSize)) {}

// Each takes memory without asking, so the turn ends before there are many that nobody has counted.
void Loop::note_partial_record() {
  if (++partial_records_ >= kMostPartialRecords) event_base_loopbreak(base_.get());
}

void Loop::poll(bool wait) {
  partial_records_ = 0;
  event_base_loop(base_.get(), wait ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
  if (!between_rounds() || next_round_.size() < kManyWrites) return;
  const auto until = std::chrono::steady_clock::now() + kLongestGathering;
  do {
    reads_ = 0;
    event_base_loop(base_.get(), EVLOOP_ONCE | EVLOOP_NONBLOCK);
  } while (reads_ > 0 && std::chrono::steady_clock::now() < until);
}

void Loop::flush() {
  for (Connection* connection : answering_) connection->write_out();
  answering_.clear();

  if (round_.empty()) round_.swap(next_round_);
  for (std::size_t cost = 0; served_ < round_.size() && cost < kSliceCost; ++served_) {
    cost += kWriteCost + round_[served_]->take_turn();
  }
  if (served_ == round_.size()) {
    round_.clear();
    served_ = 0;
  }
}

}  // namespace holler::net
