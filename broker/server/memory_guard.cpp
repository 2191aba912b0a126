#include "broker/server/memory_guard.h"

#include <algorithm>

#include "broker/server/broker.h"
#include "broker/server/client.h"
#include "broker/server/shard.h"

namespace holler::server {
namespace {

// A command that carries no more than this takes about as much as an idle connection.
constexpr std::size_t kSmallMessage = core::kKiB;
constexpr core::Duration kIdleSender{100};

std::size_t beyond(std::size_t size, std::size_t part) { return size - std::min(size, part); }

// Subscriptions seldom need their share, so what they leave is lent to uses that are soon over.
std::size_t spare_of(const core::Limits& limits, std::size_t subscriptions) {
  return beyond(limits.subscription_share(), subscriptions);
}

// Apart from live messages, so that neither can starve the other.
std::size_t stored_output_level(const core::Limits& limits, std::size_t spare) {
  return limits.backlog_share() / 4 + spare / 2;
}

// The last large message may have gone beyond the level by its whole size.
std::size_t small_output_reserve(const core::Limits& limits) {
  return limits.max_payload + limits.backlog_share() / 16;
}

std::size_t room_in_backlogs(const Broker& broker, std::size_t reserve) {
  std::size_t stored = 0;
  std::size_t subscriptions = 0;
  for (const auto& shard : broker.shards()) {
    stored += shard->stats().memory_stored_output.get();
    subscriptions += shard->stats().memory_subscriptions.get();
  }
  const core::Limits& limits = broker.settings().limits;
  const std::size_t level = stored_output_level(limits, spare_of(limits, subscriptions)) + reserve;
  // A little at a time, because escaping can make it four times as large.
  return std::min(beyond(level, stored), limits.backlog_share() / 16);
}

}  // namespace

MemoryGuard::MemoryGuard(Shard& shard)
    : shard_(shard),
      limits_(shard.settings().limits),
      pause_level_(limits_.backlog_share() / 4 * 3),
      resume_level_(pause_level_ / 8 * 7),
      input_share_(limits_.unfinished_input_share()),
      held_input_share_(limits_.held_input_share() / shard.settings().threads),
      readers_(SlowWatch::whole_ticks(shard.settings().patience.stall)),
      timer_(shard.loop(), [this] { tick(); }) {}

std::size_t MemoryGuard::room_for_stored_output(const Broker& broker) {
  return room_in_backlogs(broker, 0);
}

std::size_t MemoryGuard::room_for_small_output(const Broker& broker) {
  return room_in_backlogs(broker, small_output_reserve(broker.settings().limits));
}

bool MemoryGuard::are_backlogs_full(Broker& broker) {
  std::size_t all = broker.shared_encodings().memory_used();
  std::size_t stored = 0;
  for (const auto& shard : broker.shards()) {
    all += shard->stats().memory_backlog.get();
    stored += shard->stats().memory_stored_output.get();
  }
  return beyond(all, stored) > broker.shards().front()->memory().pause_level_;
}

std::size_t MemoryGuard::spare() const {
  return spare_of(limits_, others_.subscriptions + own_subscriptions());
}

std::size_t MemoryGuard::room_to_read_ahead() const {
  return beyond(spare(), limits_.subscription_share() / 2);
}

std::size_t MemoryGuard::excess_held_input() const {
  const std::size_t held = shard_.loop().held_input();
  if (held <= held_input_share_) return 0;
  return beyond(held, held_input_share_ + spare() / 8 / shard_.settings().threads);
}

std::size_t MemoryGuard::own_input() const { return unfinished_ + excess_held_input(); }

std::size_t MemoryGuard::total_backlog() const {
  return others_.backlog + shard_.loop().output_memory();
}

std::size_t MemoryGuard::live_backlog() const {
  return beyond(total_backlog(), others_.stored_output + shard_.stats().memory_stored_output.get());
}

std::size_t MemoryGuard::own_subscriptions() const {
  return shard_.router().topics().memory_used() + shard_.requests().memory_used() + sessions_;
}

bool MemoryGuard::has_room_for_input() const {
  return shard_.loop().held_input() < held_input_share_ &&
         others_.input + unfinished_ <= input_share_ / 2 && has_room_for_messages();
}

// The last quarter of the share is for whoever has the turn. In the one before it each message gets
// a small part of what is left, so that modest ones pass while the largest wait.
bool MemoryGuard::has_room_for_message(std::size_t unfinished) const {
  if (unfinished <= LargeInput::kLarge) return true;
  if (!has_room_for_messages()) return false;
  const std::size_t used = others_.input + unfinished_;
  if (used <= input_share_ / 2) return true;
  const std::size_t without_turns = beyond(used, shard_.broker().large_input_turns().bytes);
  return unfinished <= beyond(input_share_ / 4 * 3, without_turns) / 32;
}

bool MemoryGuard::has_room_for_messages() const {
  const std::size_t unwritten =
      beyond(others_.unwritten + shard_.stats().memory_unwritten.get(), stuck_);
  return !is_backlog_full() && unwritten <= limits_.unwritten_share() &&
         !shard_.channel().is_full() &&
         (shard_.cluster() == nullptr || !shard_.cluster()->is_full());
}

bool MemoryGuard::is_another_shard_behind() const {
  return beyond(shard_.storage().bytes_delivered(), others_.least_released) > limits_.mail_share();
}

// While memory is plentiful it rides out a burst like any subscriber. After that it gets little, so
// that a few that have stalled do not starve the rest.
bool MemoryGuard::has_room_for_bystander(std::size_t backlog) const {
  const std::size_t total = live_backlog();
  if (total > pause_level_ / 2) return false;
  return backlog <= (total > pause_level_ / 4 ? limits_.storage_window() : limits_.max_backlog);
}

// Local publishers can keep any subscriber at its limit, so this allows more. But it gives out
// before they would be paused.
bool MemoryGuard::has_room_for_remote(std::size_t backlog) const {
  const std::size_t total = live_backlog();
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

core::Refusal MemoryGuard::check_room_for_listing() const {
  if (live_backlog() <= limits_.backlog_share()) return std::nullopt;
  return core::Error{core::ErrorCode::kLimit,
                     "the broker's memory for backlogs is full; try again later"};
}

core::Refusal MemoryGuard::check_room_for_unwritten(std::size_t bytes) const {
  const std::size_t used = others_.unwritten + shard_.stats().memory_unwritten.get();
  if (bytes <= kSmallMessage || used <= limits_.unwritten_share() ||
      used <= limits_.unwritten_share() + limits_.max_payload + spare() / 4) {
    return std::nullopt;
  }
  return core::Error{core::ErrorCode::kLimit,
                     "the broker's memory for messages that wait for storage is full, so this was "
                     "not stored; send it again later"};
}

void MemoryGuard::stall_if_full(Client& publisher) {
  if (is_backlog_full()) stall(publisher);
  stall_if_mail_is_full(publisher);
}

void MemoryGuard::stall_if_mail_is_full(Client& client) {
  if (shard_.channel().is_full()) stall(client);
}

void MemoryGuard::stall(Client& client) {
  if (std::exchange(client.stalled_, true)) return;
  client.hold();
  stalled_.push_back(client.id());
  if (!timer_.running()) timer_.start(SlowWatch::kTick);
}

void MemoryGuard::report() {
  Stats& stats = shard_.stats();
  stats.memory_input.set(own_input());
  stats.memory_backlog.set(shard_.loop().output_memory());
  stats.memory_subscriptions.set(own_subscriptions());
  others_ = {.backlog = shard_.broker().shared_encodings().memory_used()};
  for (const auto& other : shard_.broker().shards()) {
    if (other.get() == &shard_) continue;
    const Stats& theirs = other->stats();
    others_.input += theirs.memory_input.get();
    others_.backlog += theirs.memory_backlog.get();
    others_.stored_output += theirs.memory_stored_output.get();
    others_.unwritten += theirs.memory_unwritten.get();
    others_.blocked += theirs.memory_blocked.get();
    others_.unblockings += theirs.unblockings.get();
    others_.subscriptions += theirs.memory_subscriptions.get();
    others_.least_released = std::min(others_.least_released, other->storage().bytes_released());
  }
}

std::size_t MemoryGuard::excess(Shortage shortage) const {
  switch (shortage) {
    case Shortage::kInput:
      return beyond(others_.input + own_input(), input_share_);
    case Shortage::kAllBacklogs:
      return beyond(total_backlog(), limits_.backlog_share() + spare() / 4 * 3);
    case Shortage::kLiveBacklogs:
      return beyond(live_backlog(), resume_level_);
    case Shortage::kStoredOutput:
      return beyond(others_.stored_output + shard_.stats().memory_stored_output.get(),
                    stored_output_level(limits_, spare()) / 8 * 7);
  }
  return 0;
}

bool MemoryGuard::are_readers_in_the_way() const {
  return excess(Shortage::kLiveBacklogs) > 0 || excess(Shortage::kStoredOutput) > 0;
}

// Blocked publishes slow their senders while consumers make room. But they may wait for hours, and
// must not then hold up the messages that go elsewhere.
void MemoryGuard::watch_blocked() {
  const std::size_t blocked = others_.blocked + shard_.stats().memory_blocked.get();
  const std::uint64_t unblockings = others_.unblockings + shard_.stats().unblockings.get();
  stuck_ = 0;
  if (std::exchange(unblockings_, unblockings) != unblockings || blocked == 0)
    blocked_since_.reset();
  if (blocked == 0) return;
  const auto now = std::chrono::steady_clock::now();
  if (!blocked_since_) blocked_since_ = now;
  if (now - *blocked_since_ >= shard_.settings().patience.stall) stuck_ = blocked;
}

void MemoryGuard::end_turn() {
  report();
  watch_blocked();
  if (excess(Shortage::kInput) > 0) relieve_input();
  if (excess(Shortage::kAllBacklogs) > 0) relieve(&MemoryGuard::backlog_holders);
  if (are_readers_in_the_way() && !timer_.running()) timer_.start(SlowWatch::kTick);
  if (!stalled_.empty()) resume_stalled();
}

void MemoryGuard::relieve_input() {
  // It does not wait for the other shards while its own clients take it far beyond the share.
  const std::size_t own_excess =
      std::min(beyond(excess(Shortage::kInput), input_share_ / 4),
               beyond(own_input(), input_share_ / shard_.settings().threads));
  if (own_excess > 0) {
    std::vector<Holder> holders = input_holders();
    std::ranges::sort(holders, std::greater{}, &Holder::rank);
    cut(Shortage::kInput, holders, own_excess);
  }
  relieve(&MemoryGuard::input_holders);
}

void MemoryGuard::resume_stalled() {
  if (excess(Shortage::kLiveBacklogs) > 0) return;
  if (shard_.channel().is_full() || is_another_shard_behind()) return;
  if (shard_.cluster() != nullptr && shard_.cluster()->is_full()) return;
  ticks_stalled_ = 0;
  for (const core::ClientId id : std::exchange(stalled_, {})) {
    if (Client* client = shard_.find(id)) {
      client->stalled_ = false;
      client->release();
    }
  }
}

void MemoryGuard::tick() {
  report();
  const bool is_short = are_readers_in_the_way();
  const bool has_waiters = !stalled_.empty() || shard_.large_input().has_waiters();
  ticks_stalled_ = has_waiters && excess(Shortage::kLiveBacklogs) > 0 ? ticks_stalled_ + 1 : 0;
  if (is_short || !stalled_.empty()) timer_.start(SlowWatch::kTick);
  if (is_short) {
    const bool is_too_long =
        ticks_stalled_ >= SlowWatch::whole_ticks(shard_.settings().patience.holdup);
    shard_.run_on(0, [is_too_long](Shard& first) {
      MemoryGuard& guard = first.memory();
      guard.is_pause_too_long_ |= is_too_long;
      if (!guard.timer_.running()) guard.timer_.start(SlowWatch::kTick);
    });
  }
  if (shard_.index() == 0 && (is_short || is_watching_)) watch_readers();
}

void MemoryGuard::watch_readers() {
  is_watching_ = are_readers_in_the_way();
  if (is_watching_) {
    relieve([slow_ones_too = std::exchange(is_pause_too_long_, false)](MemoryGuard& guard) {
      return guard.stalled_readers(slow_ones_too);
    });
  } else {
    cuts_in_a_row_ = 0;
    is_pause_too_long_ = false;
    shard_.run_everywhere([](Shard& shard) { shard.memory().readers_.end_tick(); });
  }
}

void MemoryGuard::relieve(FindHolders find) {
  shard_.run_on(0, [find = std::move(find)](Shard& first) {
    MemoryGuard& guard = first.memory();
    if (std::exchange(guard.relieving_, true)) return;
    first.gather<Holder>(
        [find](Shard& shard) {
          shard.memory().report();
          return find(shard.memory());
        },
        [&guard](std::vector<Holder> holders) {
          guard.relieving_ = false;
          guard.report();
          std::ranges::sort(holders, std::greater{}, &Holder::rank);
          for (const auto shortage :
               {Shortage::kInput, Shortage::kAllBacklogs, Shortage::kStoredOutput}) {
            guard.cut(shortage, holders, guard.excess(shortage));
          }
          // A block that many share is freed only with the last of them, so each try cuts more.
          const std::size_t wanted = guard.excess(Shortage::kLiveBacklogs)
                                     << std::min(guard.cuts_in_a_row_, 16U);
          const bool has_cut = guard.cut(Shortage::kLiveBacklogs, holders, wanted);
          guard.cuts_in_a_row_ = has_cut ? guard.cuts_in_a_row_ + 1 : 0;
        });
  });
}

std::vector<MemoryGuard::Holder> MemoryGuard::input_holders() const {
  const auto now = std::chrono::steady_clock::now();
  const bool has_extra_turns = shard_.broker().large_input_turns().extra > 0;
  const bool counts_held = excess_held_input() > 0;
  std::vector<Holder> found;
  for (const auto& [id, client] : shard_.clients()) {
    const std::size_t bytes =
        client->input_memory() + (counts_held ? client->connection_.held_input_memory() : 0);
    const bool is_idle = client->input_advanced_at_ + kIdleSender < now && !client->has_turn_ &&
                         !client->is_input_suspended();
    // Strangers go first, or they could have a user's long message cut off. Then come those that
    // have stood still longest, and then the largest. The usual turns are spared, or none would
    // finish.
    const int order = (client->account_ == nullptr ? 2 : 0) + (is_idle ? 1 : 0);
    auto rank = static_cast<std::int64_t>(client->has_turn_ && !has_extra_turns ? 0 : bytes);
    if (is_idle) rank = -client->input_advanced_at_.time_since_epoch().count();
    if (bytes > 0) found.push_back({Shortage::kInput, {order, rank}, bytes, id});
  }
  return found;
}

std::vector<MemoryGuard::Holder> MemoryGuard::backlog_holders() const {
  std::vector<Holder> found;
  for (const auto& [id, client] : shard_.clients()) {
    const std::size_t bytes = client->backlog();
    const int order = client->is_open() ? 0 : 1;
    if (bytes > 0) found.push_back({Shortage::kAllBacklogs, {order, bytes}, bytes, id});
  }
  return found;
}

std::vector<MemoryGuard::Holder> MemoryGuard::stalled_readers(bool slow_ones_too) {
  using Pace = ReaderWatch::Pace;
  std::vector<Holder> found;
  for (const auto& [id, client] : shard_.clients()) {
    // What it is yet to be answered is not there for it to read.
    if (client->connection_.backlog() == 0 && !client->waits_for_window()) continue;
    if (client->is_kept_from_granting()) continue;
    const Pace pace = readers_.observe(id, client->bytes_taken());
    const bool is_idle = pace == Pace::kStalling || pace == Pace::kStalled;
    const int order = is_idle ? 1 : 0;
    const std::size_t stored = client->stored_output();
    const std::size_t live = beyond(client->backlog(), stored);
    if (stored > 0 && is_idle) {
      found.push_back(
          {Shortage::kStoredOutput, {order, stored}, stored, id, pace == Pace::kStalled});
    }
    if (live > 0 && (is_idle || (pace == Pace::kSlow && slow_ones_too))) {
      const bool is_due = pace == Pace::kStalled || slow_ones_too;
      found.push_back({Shortage::kLiveBacklogs, {order, live}, live, id, is_due});
    }
  }
  readers_.end_tick();
  return found;
}

bool MemoryGuard::cut(Shortage shortage, const std::vector<Holder>& holders, std::size_t wanted) {
  core::Error error{core::ErrorCode::kSlowConsumer,
                    "the broker's memory for backlogs is full, and this connection read too little "
                    "of its own; messages were lost"};
  if (shortage == Shortage::kAllBacklogs) {
    error.text =
        "the broker's memory for backlogs is full, and this connection held most of it; messages "
        "were lost";
  } else if (shortage == Shortage::kInput) {
    error = {core::ErrorCode::kLimit,
             "the broker's memory for unfinished input is full, and this connection's was the "
             "oldest or the largest, or came before a login"};
  }
  bool has_cut = false;
  for (const Holder& holder : holders) {
    if (wanted == 0) break;
    if (holder.shortage != shortage) continue;
    wanted = beyond(wanted, holder.bytes);
    if (!holder.is_due) continue;
    shard_.run_on(shard_of(holder.id), [id = holder.id, error, shortage](Shard& owner) {
      Client* client = owner.find(id);
      if (client == nullptr) return;
      client->cut_off(error);
      // OpenSSL frees a partial record only with the connection.
      if (shortage == Shortage::kInput && client->has_partial_record_)
        client->connection_.close_now();
    });
    has_cut = true;
  }
  return has_cut;
}

}  // namespace holler::server
