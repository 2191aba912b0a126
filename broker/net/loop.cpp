#include "broker/net/loop.h"

#include <event2/event.h>

#include <chrono>

#include "broker/net/connection.h"

namespace holler::net {
namespace {

// Bounds one flush() to a millisecond or two. Costs are in bytes copied, and a system call counts
// as kWriteCost of them.
constexpr std::size_t kMaxFlushCost = 8 * core::kMiB;
constexpr std::size_t kWriteCost = 32 * core::kKiB;
constexpr std::size_t kManyWrites = 32;
constexpr std::size_t kMaxPartialRecords = 16;
constexpr std::chrono::microseconds kMaxCoalescingTime{1000};

Handle<event_base> make_base() {
  const std::unique_ptr<event_config, decltype(&event_config_free)> config(event_config_new(),
                                                                           event_config_free);
  event_config_set_flag(config.get(), EVENT_BASE_FLAG_NOLOCK);
  return own(event_base_new_with_config(config.get()));
}

}  // namespace

Loop::Loop() : base_(make_base()) {}

// OpenSSL allocates buffers for each partial record, and the memory budget is checked only between
// iterations. So the iteration ends before there are many.
void Loop::count_partial_tls_record() {
  if (++partial_records_ >= kMaxPartialRecords) event_base_loopbreak(base_.get());
}

void Loop::poll(bool wait) {
  partial_records_ = 0;
  event_base_loop(base_.get(), wait ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
  if (!between_rounds() || next_round_.size() < kManyWrites) return;
  const auto until = std::chrono::steady_clock::now() + kMaxCoalescingTime;
  do {
    connections_.consumed_reads = 0;
    event_base_loop(base_.get(), EVLOOP_ONCE | EVLOOP_NONBLOCK);
  } while (connections_.consumed_reads > 0 && std::chrono::steady_clock::now() < until);
}

void Loop::flush() {
  for (Connection* connection : write_first_) connection->write_out();
  write_first_.clear();

  if (round_.empty()) round_.swap(next_round_);
  for (std::size_t cost = 0; served_count_ < round_.size() && cost < kMaxFlushCost;
       ++served_count_) {
    cost += kWriteCost + round_[served_count_]->service();
  }
  if (served_count_ == round_.size()) {
    round_.clear();
    served_count_ = 0;
  }
}

}  // namespace holler::net
