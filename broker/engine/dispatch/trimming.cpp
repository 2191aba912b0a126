#include "broker/engine/dispatch/trimming.h"

#include <algorithm>

namespace holler::engine {
namespace {

constexpr Amount kMaxTrimmedAtOnce{1024, core::kMiB};

void expire_head(Queue& queue, DeadLetters& dead_letters) {
  BufferedStore& store = queue.store();
  const Time now = queue.lane->now;
  Queue::Hints& hints = queue.hints;
  const std::vector<Job> head = store.peek(queue.id, {1, 1});
  // A queue with a ttl for all its jobs is mostly fed by topics, whose messages have no expiration.
  // It is looked at again only when it gets one that has.
  if (head.empty() ||
      (!queue.spec().expiry.only_at_head && head.front().message.envelope() == nullptr)) {
    hints.may_expire_at_head = head.empty() && store.size(queue.id).count > 0;
    return;
  }
  if (head.front().state != JobState::kReady) {
    hints.head_expiry = queue.next_end_of_delay();
    return;
  }
  if (const Time expiry = queue.expiry_of(head.front()); expiry > now) {
    hints.head_expiry = expiry;
    return;
  }

  const auto is_expired = [&](const Job& job) { return queue.expiry_of(job) <= now; };
  const std::vector<Job> next = store.peek(queue.id, kMaxTrimmedAtOnce);
  const auto count = std::ranges::find_if_not(next, is_expired) - next.begin();
  auto claim = store.claim(queue.id, {static_cast<std::size_t>(count), kMaxTrimmedAtOnce.bytes});
  hints.next_due = std::min(hints.next_due, claim.next_due.value_or(Time::max()));
  for (Job& job : claim.jobs) {
    if (is_expired(job)) {
      dead_letters.add(queue, std::move(job), Death::Reason::kExpired);
    } else {
      queue.put_back(job.id);
    }
  }
}

// For a queue with no job that is ready.
std::optional<Job> claim_first(Queue& queue, JobState state) {
  const Time now = queue.lane->now;
  return queue.store().call([&](store::Store& store) -> std::optional<Job> {
    const auto page = store.jobs().list(queue.id, state, std::nullopt, {1, 1}, now);
    if (page.jobs.empty()) return std::nullopt;
    return store.jobs().claim_job(queue.id, page.jobs.front().lasting_id, now);
  });
}

void drop_oldest(Queue& queue, DeadLetters& dead_letters) {
  const QueueSpec::Overflow& limit = queue.spec().overflow;
  BufferedStore& store = queue.store();
  // A first look without the lock spares other brokers the wait.
  if (store.is_shared() && !is_over_limit(queue, queue.waiting())) return;
  store.lock_out_others();
  const auto excess = [](std::size_t has, std::optional<std::uint64_t> most) {
    return has - std::min<std::size_t>(has, most.value_or(has));
  };
  for (Amount waiting = queue.waiting(); is_over_limit(queue, waiting); waiting = queue.waiting()) {
    // claim() counts whole messages and the limit only payloads, so it takes no more than must go.
    Amount most = kMaxTrimmedAtOnce;
    if (const std::size_t count = excess(waiting.count, limit.max_jobs); count > 0) {
      most.count = std::min(count, most.count);
    } else {
      most.bytes = std::min(excess(waiting.bytes, limit.max_bytes), most.bytes);
    }
    auto claim = store.claim(queue.id, most);
    if (claim.jobs.empty()) {
      // Otherwise these would fill the queue, and every job that is ready would be dropped.
      auto job = claim_first(queue, waiting.count > 0 ? JobState::kBehindKey : JobState::kDelayed);
      if (!job) return;
      claim.jobs.push_back(std::move(*job));
    }
    for (Job& job : claim.jobs) {
      const bool has_expired = queue.expiry_of(job) <= queue.lane->now;
      dead_letters.add(queue, std::move(job),
                       has_expired ? Death::Reason::kExpired : Death::Reason::kOverflow);
    }
    if (queue.lane->work.has_delivered_enough()) return;
  }
}

}  // namespace

bool is_over_limit(const Queue& queue, Amount amount) {
  const QueueSpec::Overflow& limit = queue.spec().overflow;
  return amount.count > limit.max_jobs.value_or(UINT64_MAX) ||
         amount.bytes > limit.max_bytes.value_or(UINT64_MAX);
}

bool expire_all(Queue& queue, Workers& workers) {
  const Time now = queue.lane->now;
  if (queue.hints.next_expiry > now) return true;
  queue.hints.next_expiry = Time::max();
  const std::optional<Duration> ttl = queue.ttl_for_all();
  if (!ttl) return true;

  Queue& dead = *queue.dead_letter_queue;
  const auto expiry = queue.store().call([&](store::Store& store) {
    return store.jobs().expire(queue.id, now - *ttl, dead.id, "ttl", now);
  });
  if (expiry.oldest) queue.hints.next_expiry = *expiry.oldest + *ttl;
  if (expiry.moved > 0) {
    workers.note_changed_in_store(queue);
    workers.note_changed_in_store(dead);
  }
  return queue.hints.next_expiry > now;
}

void trim_head(Queue& queue, DeadLetters& dead_letters) {
  queue.hints.head_expiry = Time::max();
  if (dead_letters.has_too_many_pending(queue)) return;
  if (queue.hints.may_expire_at_head) expire_head(queue, dead_letters);
  const QueueSpec::Overflow& limit = queue.spec().overflow;
  if ((limit.max_jobs || limit.max_bytes) && !limit.rejects()) drop_oldest(queue, dead_letters);
}

}  // namespace holler::engine
