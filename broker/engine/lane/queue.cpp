#include "broker/engine/lane/queue.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/core/text/text.h"
#include "client/common/invisible.h"

namespace holler::engine {

std::string Queue::full_name() const {
  return ns() == kRootNamespace
             ? name
             : fmt::format("{} of the namespace {}", name, core::quote(parent->name));
}

Time Queue::expiry_of(const Job& job) const {
  if (spec().is_dead_letter_queue()) return Time::max();
  std::optional<Duration> life = spec().expiry.only_at_head ? spec().expiry.ttl : std::nullopt;
  const Envelope* envelope = job.message.envelope();
  if (envelope != nullptr && envelope->expiration) {
    life = std::min(*envelope->expiration, life.value_or(Duration::max()));
  }
  if (!life) return Time::max();
  if (envelope == nullptr || envelope->delay == Duration(0)) return job.joined + *life;
  // Timers are late, and a job must be offered once even with a ttl of 0.
  constexpr Duration kMaxLateness{250};
  const Time due = job.joined + envelope->delay;
  return (due >= hints.last_served ? std::clamp(lane->now, due, due + kMaxLateness) : due) + *life;
}

Time Queue::next_end_of_delay() const {
  const auto page = store().call([&](store::Store& opened) {
    return opened.jobs().list(id, JobState::kDelayed, std::nullopt, {1, 1}, lane->now);
  });
  return page.jobs.empty() ? Time::max() : page.jobs.front().due.value_or(lane->now);
}

void Queue::note_jobs() {
  hints.may_have_jobs = true;
  if (const auto ttl = ttl_for_all()) {
    hints.next_expiry = std::min(hints.next_expiry, lane->now + *ttl);
  }
  wake();
}

void Queue::settle(Settlement settlement) {
  settlement.queue = id;
  if (settlement.action == Settlement::Action::kMove) {
    settlement.to = dead_letter_queue->id;
    dead_letter_queue->note_jobs();
  } else if (settlement.action != Settlement::Action::kRemove) {
    hints.next_expiry = lane->now;  // Its time may have run out while it was held.
  }
  store().settle(settlement);
  note_jobs();
}

Amount Queue::waiting() const {
  const store::Counts counts = store().counts(id);
  const std::size_t bytes = store().size(id).bytes;
  std::size_t elsewhere = 0;
  if (store().is_shared() && spec().overflow.max_bytes && counts.held > held_count) {
    elsewhere = store().call(
        [&](store::Store& opened) { return opened.sharing()->bytes_held_by_others(id); });
  }
  return {counts.waiting, bytes - std::min(bytes, held_bytes + elsewhere)};
}

Error no_queue(std::string_view name) {
  std::string text = fmt::format("there is no queue {}", core::quote(name));
  if (const auto invisible = unicode::find_invisible(name)) {
    text += "; that name has " + invisible->description();
  }
  return {ErrorCode::kNoQueue, std::move(text)};
}

Error in_exclusive_use(const Queue& queue) {
  return {ErrorCode::kDenied, fmt::format("the queue {} is in exclusive use", queue.name)};
}

Error claim_has_ended() {
  return {ErrorCode::kNoJob,
          "no job is held under that receipt; it has been settled, has passed its deadline, or has "
          "been taken back, as when a broker stops or loses its store"};
}

Error locked(const Queue& queue) {
  return {ErrorCode::kLocked,
          fmt::format("the queue {} is exclusive to another connection", core::quote(queue.name))};
}

}  // namespace holler::engine
