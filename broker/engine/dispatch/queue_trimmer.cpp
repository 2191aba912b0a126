#include "broker/engine/dispatch/queue_trimmer.h"

#include <algorithm>

namespace holler::engine {
namespace {

constexpr Amount kMaxGivenUpAtOnce{1024, core::kMiB};

}  // namespace

bool is_over_limit(const Queue& queue, Amount amount) {
  const QueueSpec::Overflow& limit = queue.spec().overflow;
  return amount.count > limit.max_jobs.value_or(UINT64_MAX) ||
         amount.bytes > limit.max_bytes.value_or(UINT64_MAX);
}

bool QueueTrimmer::expire_all(Queue& queue) {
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
    workers_.note_removal(queue);
    workers_.note_removal(dead);
  }
  return queue.hints.next_expiry > now;
}

void QueueTrimmer::trim(Queue& queue) {
  queue.hints.head_expiry = Time::max();
  if (dead_letters_.has_too_many_pending(queue)) return;
  if (queue.hints.may_expire_at_head) expire_head(queue);
  const QueueSpec::Overflow& limit = queue.spec().overflow;
  if ((limit.max_jobs || limit.max_bytes) && !limit.rejects()) drop_oldest(queue);
}

void QueueTrimmer::expire_head(Queue& queue) {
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
  if (const Time expiry = queue.expiry_of(head.front()); expiry > now) {
    hints.head_expiry = expiry;
    return;
  }

  const auto is_expired = [&](const Job& job) { return queue.expiry_of(job) <= now; };
  const std::vector<Job> next = store.peek(queue.id, kMaxGivenUpAtOnce);
  const auto count = std::ranges::find_if_not(next, is_expired) - next.begin();
  auto claim = store.claim(queue.id, {static_cast<std::size_t>(count), kMaxGivenUpAtOnce.bytes});
  hints.next_due = std::min(hints.next_due, claim.next_due.value_or(Time::max()));
  for (Job& job : claim.jobs) {
    if (is_expired(job)) {
      dead_letters_.give_up(queue, std::move(job), Death::Reason::kExpired);
    } else {
      queue.settle({.job = job.id, .action = Settlement::Action::kReturn});
    }
  }
}

void QueueTrimmer::drop_oldest(Queue& queue) {
  const QueueSpec::Overflow& limit = queue.spec().overflow;
  BufferedStore& store = queue.store();
  // A first look without the lock spares other brokers the wait.
  if (store.is_shared() && !is_over_limit(queue, queue.waiting())) return;
  store.lock_out_others();
  const auto excess = [](std::size_t has, std::optional<std::uint64_t> most) {
    return has - std::min<std::size_t>(has, most.value_or(has));
  };
  for (Amount waiting = queue.waiting(); waiting.count > 0 && is_over_limit(queue, waiting);
       waiting = queue.waiting()) {
    // A claim counts more bytes than the payloads, so it never takes too many.
    Amount most = kMaxGivenUpAtOnce;
    if (const std::size_t count = excess(waiting.count, limit.max_jobs); count > 0) {
      most.count = std::min(count, most.count);
    } else {
      most.bytes = std::min(excess(waiting.bytes, limit.max_bytes), most.bytes);
    }
    auto claim = store.claim(queue.id, most);
    for (Job& job : claim.jobs) {
      const bool has_expired = queue.expiry_of(job) <= queue.lane->now;
      dead_letters_.give_up(queue, std::move(job),
                            has_expired ? Death::Reason::kExpired : Death::Reason::kOverflow);
    }
    if (claim.jobs.empty() || queue.lane->work.has_delivered_enough()) return;
  }
}

}  // namespace holler::engine
