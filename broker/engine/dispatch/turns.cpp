#include "broker/engine/dispatch/turns.h"

#include <algorithm>
#include <utility>

#include "broker/engine/dispatch/workers.h"

namespace holler::engine {
namespace {

constexpr Duration kTurnOfOthers{20};
constexpr Duration kOtherConsumersKnownFor{500};

}  // namespace

std::size_t count_other_consumers(Queue& queue) {
  Queue::Turns& turns = queue.hints.turns;
  if (std::chrono::abs(queue.lane->now - turns.counted_at) >= kOtherConsumersKnownFor) {
    turns.counted_at = queue.lane->now;
    turns.other_consumers = queue.store().call(
        [&](store::Store& store) { return store.sharing()->usage(queue.id).consumers; });
  }
  return turns.other_consumers;
}

bool shares_new_jobs(Queue& queue) {
  // Consumers that take one job at a time leave the rest by themselves.
  const auto takes_many = [](const Consumer* each) { return each->no_ack || each->prefetch > 1; };
  return queue.store().is_shared() && !queue.spec().has_single_active_consumer &&
         std::ranges::any_of(queue.consumers, takes_many) && count_other_consumers(queue) > 0;
}

std::size_t limit_to_own_turn(Queue& queue, std::size_t wanted) {
  Queue::Turns& turns = queue.hints.turns;
  const std::size_t added = std::exchange(turns.added, 0);
  if (turns.others_until == Time::max()) {
    if (added == 0 || turns.is_catching_up || !shares_new_jobs(queue)) return wanted;
    turns.others_until = queue.lane->now + kTurnOfOthers;
  }
  if (turns.other_consumers == 0) return wanted;
  const std::size_t all = queue.consumers.size() + turns.other_consumers;
  const std::size_t credit = turns.credit + added * queue.consumers.size();
  turns.credit = credit % all;
  return std::min(wanted, credit / all);
}

void end_turn_if_due(Queue& queue) {
  Queue::Turns& turns = queue.hints.turns;
  const Time now = queue.lane->now;
  // It is also due if the clock has been set back.
  if (turns.others_until == Time::max() ||
      (now < turns.others_until && turns.others_until <= now + kTurnOfOthers)) {
    return;
  }
  turns.others_until = Time::max();
  turns.is_catching_up = queue.hints.may_have_jobs = true;
}

}  // namespace holler::engine
