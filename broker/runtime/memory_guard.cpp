#include "broker/runtime/memory_guard.h"

#include <algorithm>

#include "broker/runtime/broker.h"
#include "broker/runtime/client.h"
#include "broker/runtime/shard.h"

namespace holler::runtime {
namespace {

constexpr core::Duration kTick{100};
// Subscribers get this long to make room before the one that holds most is cut off.
constexpr int kGraceTicks = 10;

}  // namespace

MemoryGuard::MemoryGuard(Shard& shard)
    : shard_(shard),
      limits_(shard.settings().limits),
      pause_level_(limits_.backlog_share() / 4 * 3),
      resume_level_(pause_level_ / 8 * 7),
      input_share_(limits_.unfinished_input_share()),
      held_input_share_(limits_.held_input_share() / shard.settings().threads),
      timer_(shard.loop(), [this] { tick(); }) {}

std::size_t MemoryGuard::total_backlog() const {
  return others_.backlog + shard_.loop().blocks().bytes_in_use();
}

std::size_t MemoryGuard::own_subscriptions() const {
  return shard_.router().topics().memory_used() + shard_.requests().memory_used() + sessions_;
}

bool MemoryGuard::has_room_for_input() const {
  return shard_.loop().held_input() < held_input_share_ &&
         others_.input + unfinished_ <= input_share_ && total_backlog() <= pause_level_ &&
         (shard_.cluster() == nullptr || !shard_.cluster()->is_full());
}

// While memory is plentiful it rides out a burst like any subscriber. After that it gets little, so
// that a few that have stalled do not starve the rest.
bool MemoryGuard::has_room_for_bystander(std::size_t backlog) const {
  const std::size_t total = total_backlog();
  if (total > pause_level_ / 2) return false;
  return backlog <= (total > pause_level_ / 4 ? limits_.storage_window() : limits_.max_backlog);
}

// Local publishers can keep any subscriber at its limit, so this allows more. But it gives out
// before they would be paused.
bool MemoryGuard::has_room_for_remote(std::size_t backlog) const {
  const std::size_t total = total_backlog();
  if (total > pause_level_ / 4 * 3) return backlog == 0;
  return backlog <= (total > pause_level_ / 2 ? limits_.storage_window() : 2 * limits_.max_backlog);
}

core::Refusal MemoryGuard::check_room_for_subscription() const {
  // Every shard keeps every pattern, so the others will hold about as much once they have read
  // their mail, whatever they report now.
  const std::size_t copies =
      (shard_.settings().threads - 1) * shard_.router().topics().memory_used();
  const std::size_t elsewhere = std::max(others_.subscriptions, copies);
  if (elsewhere + own_subscriptions() < limits_.subscription_share()) return std::nullopt;
  return core::Error{core::ErrorCode::kLimit,
                     "the broker's memory for subscriptions and requests is full; drop some, or "
                     "raise --max-memory"};
}

void MemoryGuard::stall_if_full(Client& publisher) {
  if (total_backlog() > pause_level_) stall(publisher);
  stall_if_mail_is_full(publisher);
}

void MemoryGuard::stall_if_mail_is_full(Client& client) {
  if (shard_.post_office().is_full()) stall(client);
}

void MemoryGuard::stall(Client& client) {
  if (std::exchange(client.stalled_, true)) return;
  client.hold();
  stalled_.push_back(client.id());
  if (!timer_.running()) timer_.start(kTick);
}

void MemoryGuard::report() {
  Stats& stats = shard_.stats();
  stats.memory_input.set(unfinished_);
  stats.memory_backlog.set(shard_.loop().blocks().bytes_in_use());
  stats.memory_subscriptions.set(own_subscriptions());
  others_ = {};
  for (const auto& other : shard_.broker().shards()) {
    if (other.get() == &shard_) continue;
    others_.input += other->stats().memory_input.get();
    others_.backlog += other->stats().memory_backlog.get();
    others_.subscriptions += other->stats().memory_subscriptions.get();
  }
}

void MemoryGuard::end_turn() {
  report();
  if (others_.input + unfinished_ > input_share_) relieve(Share::kInput, input_share_);
  if (total_backlog() > limits_.backlog_share()) relieve(Share::kBacklog, limits_.backlog_share());

  if (stalled_.empty() || shard_.post_office().is_full()) return;
  if (shard_.cluster() != nullptr && shard_.cluster()->is_full()) return;
  if (total_backlog() > resume_level_) return;
  ticks_full_ = 0;
  for (const core::ClientId id : std::exchange(stalled_, {})) {
    if (Client* client = shard_.find(id)) {
      client->stalled_ = false;
      client->release();
    }
  }
}

void MemoryGuard::tick() {
  if (stalled_.empty()) return;
  timer_.start(kTick);
  report();
  if (total_backlog() > resume_level_ && ++ticks_full_ >= kGraceTicks) {
    relieve(Share::kBacklog, resume_level_);
  }
}

// The first shard decides, so that two shards do not both cut for the same excess.
void MemoryGuard::relieve(Share share, std::size_t level) {
  shard_.run_on(0, [share, level](Shard& first) {
    MemoryGuard& guard = first.memory();
    if (std::exchange(guard.relieving_, true)) return;
    first.gather<Holder>(
        [share](Shard& shard) {
          shard.memory().report();
          return shard.memory().holders(share);
        },
        [&guard, share, level](std::vector<Holder> holders) {
          guard.relieving_ = false;
          guard.report();
          const std::size_t used = share == Share::kInput ? guard.others_.input + guard.unfinished_
                                                          : guard.total_backlog();
          if (used > level) guard.cut(share, std::move(holders), used - level);
        });
  });
}

std::vector<MemoryGuard::Holder> MemoryGuard::holders(Share share) const {
  std::vector<Holder> found;
  for (const auto& [id, client] : shard_.clients()) {
    // Strangers go first, or they could have a user's long message cut off.
    const std::int64_t base = client->pass_ == nullptr ? INT64_MAX : 0;
    const Holder holder =
        share == Share::kInput
            ? Holder{base - client->unfinished_since_.time_since_epoch().count(),
                     client->unfinished_bytes_, id}
            : Holder{static_cast<std::int64_t>(client->backlog()), client->backlog(), id};
    if (holder.bytes > 0) found.push_back(holder);
  }
  return found;
}

void MemoryGuard::cut(Share share, std::vector<Holder> holders, std::size_t excess) {
  const core::Error error =
      share == Share::kInput
          ? core::Error{core::ErrorCode::kLimit,
                        "the broker's memory for unfinished input is full, and this connection's "
                        "was the oldest, or came before a login"}
          : core::Error{core::ErrorCode::kSlowConsumer,
                        "the broker's memory for backlogs is full, and this connection held most "
                        "of it; messages were lost"};
  std::ranges::sort(holders, std::greater{}, &Holder::rank);
  for (const Holder& holder : holders) {
    shard_.run_on(shard_of(holder.id), [id = holder.id, error](Shard& owner) {
      if (Client* client = owner.find(id)) client->cut_off(error);
    });
    if (holder.bytes >= excess) break;
    excess -= holder.bytes;
  }
}

}  // namespace holler::runtime
