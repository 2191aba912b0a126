#include <algorithm>

#include "broker/engine/dispatch/dispatcher.h"

// The part of Dispatcher that ends what is too old, too many or unused.
namespace holler::engine {
namespace {

constexpr Amount kLargestCull{1024, core::kMiB};
constexpr std::size_t kLargestShareOfStuck = 1024;
// Between tries of stuck dead letters. It doubles while none moves.
constexpr Duration kShortestStuckPause{20};
constexpr Duration kLongestStuckPause = std::chrono::seconds(1);

std::string_view twin_reason(Death::Reason reason) {
  if (reason == Death::Reason::kRejected) return "rejected";
  return reason == Death::Reason::kExpired ? "ttl" : "attempts";
}

bool is_over(const QueueTraits& traits, Amount amount) {
  return amount.count > traits.max_length.value_or(UINT64_MAX) ||
         amount.bytes > traits.max_bytes.value_or(UINT64_MAX);
}

bool drops_head(const QueueTraits& traits) {
  return traits.overflow.value_or(QueueTraits::Overflow::kDropHead) ==
         QueueTraits::Overflow::kDropHead;
}

}  // namespace

Time expiry_of(const Queue& queue, const Job& job) {
  // A twin keeps its dead letters, whatever expiration they were published with.
  if (!queue.plain && queue.dead_letters == nullptr) return Time::max();
  std::optional<Duration> life = queue.traits().message_ttl;
  if (const Envelope* envelope = job.content.envelope.get(); envelope && envelope->expiration) {
    life = std::min(*envelope->expiration, life.value_or(Duration::max()));
  }
  return life ? job.joined + *life : Time::max();
}

void Dispatcher::give_up(Queue& queue, JobId job, std::size_t bytes, Death::Reason reason,
                         std::optional<OwnedMessage> content) {
  if (queue.dead_letters != nullptr) {
    apply(queue, {.job = job, .action = Settlement::Action::kMove, .reason = twin_reason(reason)});
  } else if (queue.traits().dead_letter_exchange) {
    queue.held_bytes += bytes;
    casualties_.push_back({&queue, job, bytes, reason, std::move(content)});
  } else {
    apply(queue, {.job = job, .action = Settlement::Action::kRemove});
  }
}

void Dispatcher::give_up(Queue& queue, Job job, Death::Reason reason) {
  const std::size_t bytes = job.content.payload.size();
  bytes_dealt_ += job.content.size();
  give_up(queue, job.id, bytes, reason, std::move(job.content));
}

std::optional<DeadLetter> Dispatcher::take_casualty() {
  if (casualties_.empty()) return std::nullopt;
  DeadLetter casualty = std::move(casualties_.front());
  casualties_.pop_front();
  return casualty;
}

bool Dispatcher::has_share_of_stuck(const Queue& queue) const {
  return queue.stuck.count >=
         std::clamp<std::size_t>(caps_.held_jobs / 16, 1, kLargestShareOfStuck);
}

// A quarter of the cap on held jobs is for any queue, and another for those below their share.
bool Dispatcher::can_hold_stuck(const Queue& queue) const {
  return stuck_count_ < caps_.held_jobs / (has_share_of_stuck(queue) ? 4 : 2);
}

void Dispatcher::release(const DeadLetter& casualty, bool is_done) {
  Queue& queue = *casualty.queue;
  const bool would_die_again =
      casualty.reason == Death::Reason::kExpired || casualty.reason == Death::Reason::kTooMany;
  queue.held_bytes -= casualty.bytes;
  if (is_done) {
    apply(queue, {.job = casualty.job, .action = Settlement::Action::kRemove});
    if (casualty.was_stuck) {
      stuck_pause_ = kShortestStuckPause;
      next_stuck_retry_ = now_ + stuck_pause_;
    }
  } else if (!casualty.was_stuck && would_die_again && has_share_of_stuck(queue)) {
    apply(queue, {.job = casualty.job, .action = Settlement::Action::kReturn});
  } else if (casualty.was_stuck || can_hold_stuck(queue)) {
    hold(find_or_add(kStuckHolder), ++last_delivery_,
         {.queue = &queue,
          .job = casualty.job,
          .deadline = Time::max(),
          .bytes = static_cast<std::uint32_t>(casualty.bytes),
          .reason = casualty.reason});
  } else {
    queue.has_put_back = true;
    apply(queue,
          {.job = casualty.job, .action = Settlement::Action::kRetry, .delay = kLongestStuckPause});
  }
}

void Dispatcher::release_damaged(const DeadLetter& casualty) {
  casualty.queue->held_bytes -= casualty.bytes;
  apply(*casualty.queue, {.job = casualty.job, .action = Settlement::Action::kReturn});
}

// One that is still stuck gets a new id, and so goes last.
void Dispatcher::retry_stuck() {
  Worker& holder = find_or_add(kStuckHolder);
  Amount tried;
  for (auto job = holder.held.begin(); job != holder.held.end() &&
                                       tried.count < kLargestCull.count &&
                                       tried.bytes < kMostBytesDealt;) {
    tried = {tried.count + 1, tried.bytes + job->second.bytes};
    job = give_up(holder, job, job->second.reason);
    casualties_.back().was_stuck = true;
  }
  // They died before the others of this group.
  // NOLINTNEXTLINE(modernize-use-ranges): clang 14 cannot compile libstdc++'s ranges::rotate.
  std::rotate(casualties_.begin(), casualties_.end() - static_cast<std::ptrdiff_t>(tried.count),
              casualties_.end());
  stuck_pause_ = std::clamp(2 * stuck_pause_, kShortestStuckPause, kLongestStuckPause);
  next_stuck_retry_ = now_ + stuck_pause_;
}

std::size_t Dispatcher::purge_stuck(Queue& queue) {
  const std::size_t count = queue.stuck.count;
  if (count == 0) return 0;
  Worker& holder = find_or_add(kStuckHolder);
  for (auto job = holder.held.begin(); job != holder.held.end();) {
    job = job->second.queue == &queue ? let_go(holder, job, {.action = Settlement::Action::kRemove})
                                      : std::next(job);
  }
  return count;
}

// As in RabbitMQ, a job that has expired stays until those ahead of it have gone.
void Dispatcher::expire_head(Queue& queue) {
  JobStore& jobs = queue.vault->jobs();
  const std::vector<Job> head = jobs.peek(queue.id, {1, 1}, now_);
  if (head.empty() || (!queue.plain && !head.front().content.envelope)) {
    queue.may_expire = head.empty() && jobs.size(queue.id) > 0;
    return;
  }
  queue.head_expiry = expiry_of(queue, head.front());
  if (queue.head_expiry > now_) return;
  queue.head_expiry = Time::max();

  const auto is_expired = [&](const Job& job) { return expiry_of(queue, job) <= now_; };
  const std::vector<Job> next = jobs.peek(queue.id, kLargestCull, now_);
  const auto count = std::ranges::find_if_not(next, is_expired) - next.begin();
  JobStore::Claim claim =
      jobs.claim(queue.id, {static_cast<std::size_t>(count), kLargestCull.bytes}, now_);
  queue.next_due = std::min(queue.next_due, claim.next_due.value_or(Time::max()));
  for (Job& job : claim.jobs) {
    if (is_expired(job)) {
      give_up(queue, std::move(job), Death::Reason::kExpired);
    } else {
      apply(queue, {.job = job.id, .action = Settlement::Action::kReturn});
    }
  }
}

Amount Dispatcher::waiting_in(const Queue& queue) {
  JobStore& jobs = queue.vault->jobs();
  const std::size_t weight = jobs.weight(queue.id);
  return {jobs.counts(queue.id, now_).waiting, weight - std::min(weight, queue.held_bytes)};
}

void Dispatcher::trim(Queue& queue) {
  const QueueTraits& traits = queue.traits();
  if ((!traits.max_length && !traits.max_bytes) || !drops_head(traits)) return;
  if (queue.vault->sharing() != nullptr && !is_over(traits, waiting_in(queue))) return;
  queue.vault->take_turn();
  for (Amount waiting = waiting_in(queue); waiting.count > 0 && is_over(traits, waiting);
       waiting = waiting_in(queue)) {
    const auto excess = [](std::size_t has, std::optional<std::uint64_t> most) {
      return has - std::min<std::size_t>(has, most.value_or(has));
    };
    // A claim counts more bytes than the payloads, so it never takes too many.
    const std::size_t count = excess(waiting.count, traits.max_length);
    const Amount most =
        count > 0 ? Amount{std::min(count, kLargestCull.count), kLargestCull.bytes}
                  : Amount{kLargestCull.count,
                           std::min(excess(waiting.bytes, traits.max_bytes), kLargestCull.bytes)};
    JobStore::Claim claim = queue.vault->jobs().claim(queue.id, most, now_);
    for (Job& job : claim.jobs) {
      const bool has_expired = expiry_of(queue, job) <= now_;
      give_up(queue, std::move(job),
              has_expired ? Death::Reason::kExpired : Death::Reason::kTooMany);
    }
    if (claim.jobs.empty() || bytes_dealt_ >= kMostBytesDealt) return;
  }
}

bool Dispatcher::rejects(Queue& queue, Amount more) {
  const QueueTraits& traits = queue.traits();
  if (drops_head(traits)) return false;
  queue.vault->take_turn();
  const auto overflows = [&](Amount has) {
    return is_over(traits, {has.count + more.count, has.bytes + more.bytes});
  };
  if (!overflows(queue.vault->at_most_in(queue.id))) return false;
  serve(queue);
  return overflows(waiting_in(queue));
}

void Dispatcher::note_use(Queue& queue) {
  queue.unused_since.reset();
  wake(queue);
}

bool Dispatcher::has_dead_letters(const Queue& queue) const {
  const auto is_own = [&](const DeadLetter& casualty) { return casualty.queue == &queue; };
  return queue.stuck.count > 0 || queue.has_put_back || std::ranges::any_of(casualties_, is_own);
}

Time Dispatcher::watch_use(Queue& queue) {
  if (queue.has_put_back && queue.vault->jobs().size(queue.id) == 0) queue.has_put_back = false;
  if (!queue.is_abandoned) {
    const std::optional<Duration>& patience = queue.traits().expires;
    if (!patience || !queue.consumers.empty()) return Time::max();
    queue.unused_since = queue.unused_since.value_or(now_);
    if (*queue.unused_since + *patience > now_) return *queue.unused_since + *patience;
  }
  // Its dead letters leave first, and each wakes it as it does.
  if (!has_dead_letters(queue)) abandoned_.insert(&queue);
  return Time::max();
}

std::set<Queue*> Dispatcher::take_abandoned() {
  std::erase_if(abandoned_, [this](Queue* queue) { return has_dead_letters(*queue); });
  return std::exchange(abandoned_, {});
}

void Dispatcher::spare(Queue& queue) {
  queue.is_abandoned = false;
  abandoned_.erase(&queue);
}

}  // namespace holler::engine
