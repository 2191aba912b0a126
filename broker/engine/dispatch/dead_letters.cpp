#include "broker/engine/dispatch/dead_letters.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace holler::engine {
namespace {

constexpr std::size_t kMaxStuckPerQueue = 1024;
constexpr std::size_t kMaxRetriedAtOnce = 1024;
// Between tries of stuck dead letters. It doubles while none moves.
constexpr Duration kMinRetryInterval{20};
constexpr Duration kMaxRetryInterval = std::chrono::seconds(1);

// For the header `dead-reason`.
std::string_view reason_name(Death::Reason reason) {
  if (reason == Death::Reason::kRejected) return "rejected";
  return reason == Death::Reason::kExpired ? "ttl" : "attempts";
}

}  // namespace

void DeadLetters::add(DeadLetter letter, std::string_view error) {
  Queue& queue = *letter.queue;
  if (queue.dead_letter_queue != nullptr) {
    queue.settle({.job = letter.job,
                  .action = Settlement::Action::kMove,
                  .reason = reason_name(letter.reason),
                  .error = error});
  } else if (queue.spec().has_dead_letter_exchange()) {
    queue.held_bytes += letter.bytes;
    ++queue.dead_letters_pending;
    lanes_[*queue.lane].pending.push_back(std::move(letter));
  } else {
    queue.remove(letter.job);
  }
}

void DeadLetters::add(Queue& queue, Job job, Death::Reason reason, std::string_view error) {
  queue.lane->work.bytes_delivered += job.message.size();
  add({&queue, job.id, job.message.payload.size(), reason, std::move(job.message)}, error);
}

std::optional<DeadLetter> DeadLetters::take_pending(const Lane& lane) {
  std::deque<DeadLetter>& pending = lanes_[lane].pending;
  if (pending.empty()) return std::nullopt;
  DeadLetter letter = std::move(pending.front());
  pending.pop_front();
  return letter;
}

void DeadLetters::pass_to_durable_lane(DeadLetter letter) {
  letter.message.reset();  // It may wait for long, and can be read again.
  letter.is_in_other_lane = true;
  ++letter.queue->dead_letters_in_other_lane;
  lanes_.durable.pending.push_back(std::move(letter));
}

void DeadLetters::end_pending(const DeadLetter& letter) {
  letter.queue->held_bytes -= letter.bytes;
  --letter.queue->dead_letters_pending;
  if (auto& left = letter.queue->dead_letters_before_drop; left && *left > 0) --*left;
  if (letter.is_in_other_lane) --letter.queue->dead_letters_in_other_lane;
}

void DeadLetters::finish(const DeadLetter& letter) {
  Queue& queue = *letter.queue;
  if (queue.is_dropped) return;
  end_pending(letter);
  queue.remove(letter.job);
  if (!letter.was_stuck) return;
  State& state = lanes_[*queue.lane];
  state.retry_interval = kMinRetryInterval;
  state.next_retry = queue.lane->now + state.retry_interval;
}

void DeadLetters::keep_stuck(const DeadLetter& letter) {
  Queue& queue = *letter.queue;
  if (queue.is_dropped) return;
  end_pending(letter);
  // Such a job can go back among the others, and is dead-lettered again when there is room.
  const bool may_go_back =
      letter.reason == Death::Reason::kExpired || letter.reason == Death::Reason::kOverflow;
  if (!letter.was_stuck && may_go_back && reaches_stuck_quota(queue.stuck.count)) {
    queue.put_back(letter.job);
  } else if (letter.was_stuck || can_keep_stuck(queue)) {
    add_stuck({&queue, letter.job, static_cast<std::uint32_t>(letter.bytes), letter.reason});
  } else {
    queue.has_unheld_dead_letters = true;
    queue.settle(
        {.job = letter.job, .action = Settlement::Action::kRetry, .delay = kMaxRetryInterval});
  }
}

void DeadLetters::return_damaged(const DeadLetter& letter) {
  end_pending(letter);
  letter.queue->put_back(letter.job);
}

void DeadLetters::add_stuck(const Stuck& stuck) {
  lanes_[*stuck.queue->lane].stuck.push_back(stuck);
  ++stuck_count_;
  ++stuck.queue->stuck.count;
  stuck.queue->stuck.bytes += stuck.bytes;
  stuck.queue->held_bytes += stuck.bytes;
}

void DeadLetters::remove_stuck(const Stuck& stuck) {
  if (stuck.is_committed) removed_since_commit_.emplace_back(stuck.queue->id, stuck);
  --stuck_count_;
  --stuck.queue->stuck.count;
  stuck.queue->stuck.bytes -= stuck.bytes;
  stuck.queue->held_bytes -= stuck.bytes;
}

bool DeadLetters::reaches_stuck_quota(std::size_t count) const {
  return count >= std::clamp<std::size_t>(max_held_ / 16, 1, kMaxStuckPerQueue);
}

bool DeadLetters::has_too_many_pending(const Queue& queue) const {
  return reaches_stuck_quota(queue.stuck.count + queue.dead_letters_in_other_lane);
}

// Any queue may use a quarter of the cap on held jobs. One that is below its quota may use half.
bool DeadLetters::can_keep_stuck(const Queue& queue) const {
  return stuck_count_ < max_held_ / (reaches_stuck_quota(queue.stuck.count) ? 4 : 2);
}

Time DeadLetters::next_run(const Lane& lane) const {
  if (has_pending(lane)) return lane.now;
  return lanes_[lane].stuck.empty() ? Time::max() : lanes_[lane].next_retry;
}

// One that is still stuck afterwards goes to the back, so all get their turn.
void DeadLetters::retry_stuck(const Lane& lane) {
  State& state = lanes_[lane];
  if (state.stuck.empty() || state.next_retry > lane.now) return;
  // These were dead-lettered before the ones that are pending, and so go first.
  std::deque<DeadLetter> later = std::exchange(state.pending, {});
  for (std::size_t bytes = 0;
       !state.stuck.empty() && state.pending.size() < kMaxRetriedAtOnce && bytes < Lane::kMaxBytes;
       state.stuck.pop_front()) {
    const Stuck& stuck = state.stuck.front();
    bytes += stuck.bytes;
    remove_stuck(stuck);
    add({stuck.queue, stuck.job, stuck.bytes, stuck.reason, std::nullopt, /*was_stuck=*/true});
  }
  std::ranges::move(later, std::back_inserter(state.pending));
  state.retry_interval = std::clamp(2 * state.retry_interval, kMinRetryInterval, kMaxRetryInterval);
  state.next_retry = lane.now + state.retry_interval;
}

std::size_t DeadLetters::purge(Queue& queue) {
  return end_stuck(queue, Settlement::Action::kRemove);
}

void DeadLetters::put_back_stuck(Queue& queue) { end_stuck(queue, Settlement::Action::kRetry); }

std::size_t DeadLetters::end_stuck(Queue& queue, Settlement::Action action) {
  if (queue.stuck.count == 0) return 0;
  return std::erase_if(lanes_[*queue.lane].stuck, [&](const Stuck& stuck) {
    if (stuck.queue != &queue) return false;
    remove_stuck(stuck);
    if (!queue.is_dropped) queue.settle({.job = stuck.job, .action = action});
    return true;
  });
}

bool DeadLetters::may_drop(Queue& queue) {
  std::optional<std::uint32_t>& left = queue.dead_letters_before_drop;
  left = left.value_or(queue.dead_letters_pending);
  if (*left > 0) return false;
  left.reset();
  return true;
}

void DeadLetters::forget(Queue& queue) {
  purge(queue);
  if (queue.dead_letters_pending == 0) return;
  const auto is_own = [&](const DeadLetter& letter) { return letter.queue == &queue; };
  std::erase_if(lanes_[*queue.lane].pending, is_own);
  std::erase_if(lanes_.durable.pending, is_own);
}

void DeadLetters::committed() {
  removed_since_commit_.clear();
  std::deque<Stuck>& stuck = lanes_.durable.stuck;
  for (auto each = stuck.rbegin(); each != stuck.rend() && !each->is_committed; ++each) {
    each->is_committed = true;
  }
}

void DeadLetters::roll_back() {
  State& state = lanes_.durable;
  for (const Stuck& stuck : std::exchange(state.stuck, {})) remove_stuck(stuck);
  for (const DeadLetter& letter : std::exchange(state.pending, {})) roll_back(letter);
}

void DeadLetters::roll_back(const DeadLetter& letter) {
  letter.queue->is_durable() ? end_pending(letter) : keep_stuck(letter);
}

void DeadLetters::restore(const std::function<Queue*(QueueId)>& find_queue) {
  for (auto& [id, stuck] : std::exchange(removed_since_commit_, {})) {
    stuck.queue = find_queue(id);
    if (stuck.queue != nullptr && stuck.queue->store().is_usable()) add_stuck(stuck);
  }
}

void DeadLetters::shift_timers(Duration step) {
  lanes_.memory.next_retry += step;
  lanes_.durable.next_retry += step;
}

}  // namespace holler::engine
