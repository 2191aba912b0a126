#include "broker/server/memory/memory_reclaimer.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "broker/server/connections/client_table.h"

namespace holler::server {
namespace {

constexpr core::Duration kIdleSenderTime{100};

core::Error reclaim_error(MemoryBudget::Shortage shortage) {
  if (shortage == MemoryBudget::Shortage::kInput) {
    return {core::ErrorCode::kLimit,
            "the broker's memory for unfinished input is full, and this connection's was the "
            "oldest or the largest, or came before a login"};
  }
  return {
      core::ErrorCode::kSlowConsumer,
      fmt::format(
          "the broker's memory for backlogs is full, and this connection {}; messages were lost",
          shortage == MemoryBudget::Shortage::kAllBacklogs ? "held most of it"
                                                           : "read too little of its own")};
}

}  // namespace

MemoryReclaimer::MemoryReclaimer(ShardContext& shard, ClientTable& clients, MemoryBudget& memory,
                                 const MemoryThrottle& throttle, const InputLimiter& input,
                                 PerShard<MemoryReclaimer> all_shards)
    : shard_(shard),
      clients_(clients),
      memory_(memory),
      throttle_(throttle),
      input_limiter_(input),
      all_shards_(std::move(all_shards)),
      read_rates_(whole_ticks(shard.settings.slow_readers.max_stall)),
      timer_(shard.loop, [this] { tick(); }) {}

bool MemoryReclaimer::are_senders_waiting_for_readers() const {
  return memory_.excess(Shortage::kLiveBacklogs) > 0 || memory_.excess(Shortage::kStoredOutput) > 0;
}

void MemoryReclaimer::end_iteration() {
  if (memory_.excess(Shortage::kInput) > 0) reclaim_input();
  if (memory_.excess(Shortage::kAllBacklogs) > 0) reclaim(&MemoryReclaimer::backlog_holders);
  if (are_senders_waiting_for_readers()) timer_.start_if_idle(kTick);
}

void MemoryReclaimer::reclaim_input() {
  // A shard whose own clients take it far beyond the share does not wait for the others.
  const std::size_t share = shard_.settings.limits.unfinished_input_share();
  const std::size_t own_excess =
      std::min(excess_over(memory_.excess(Shortage::kInput), share / 4),
               excess_over(memory_.own_input(), share / shard_.settings.threads));
  if (own_excess > 0) {
    Candidates candidates = input_holders();
    std::ranges::sort(candidates, std::greater{}, &Candidate::rank);
    cut_off(Shortage::kInput, candidates, own_excess);
  }
  reclaim(&MemoryReclaimer::input_holders);
}

void MemoryReclaimer::tick() {
  memory_.refresh();
  const bool is_memory_short = are_senders_waiting_for_readers();
  const bool has_waiters = throttle_.has_waiters() || input_limiter_.has_waiters();
  ticks_paused_ =
      has_waiters && memory_.excess(Shortage::kLiveBacklogs) > 0 ? ticks_paused_ + 1 : 0;
  if (is_memory_short) {
    timer_.start(kTick);
    const bool is_too_long = ticks_paused_ >= whole_ticks(shard_.settings.slow_readers.max_holdup);
    all_shards_.run_on(0, [is_too_long](MemoryReclaimer& first) {
      first.is_pause_too_long_ |= is_too_long;
      first.timer_.start_if_idle(kTick);
    });
  }
  if (shard_.index == 0 && (is_memory_short || is_checking_readers_)) check_readers();
}

void MemoryReclaimer::check_readers() {
  is_checking_readers_ = are_senders_waiting_for_readers();
  const bool include_slow = std::exchange(is_pause_too_long_, false);
  if (is_checking_readers_) {
    reclaim([include_slow](MemoryReclaimer& each) { return each.stalled_readers(include_slow); });
  } else {
    cuts_in_a_row_ = 0;
    all_shards_.run_everywhere([](MemoryReclaimer& each) { each.read_rates_.end_tick(); });
  }
}

void MemoryReclaimer::reclaim(FindCandidates find) {
  all_shards_.run_on(0, [find = std::move(find)](MemoryReclaimer& first) {
    if (std::exchange(first.is_gathering_, true)) return;
    first.all_shards_.gather<Candidate>(
        [find](MemoryReclaimer& each) {
          each.memory_.refresh();
          return find(each);
        },
        [&first](Candidates candidates) { first.cut_off_enough(std::move(candidates)); });
  });
}

void MemoryReclaimer::cut_off_enough(Candidates candidates) {
  is_gathering_ = false;
  memory_.refresh();
  std::ranges::sort(candidates, std::greater{}, &Candidate::rank);
  for (const auto shortage : {Shortage::kInput, Shortage::kAllBacklogs, Shortage::kStoredOutput}) {
    cut_off(shortage, candidates, memory_.excess(shortage));
  }
  // A block that many clients share is freed only with the last of them, so each try cuts more.
  const std::size_t bytes_to_free = memory_.excess(Shortage::kLiveBacklogs)
                                    << std::min(cuts_in_a_row_, 16U);
  cuts_in_a_row_ =
      cut_off(Shortage::kLiveBacklogs, candidates, bytes_to_free) ? cuts_in_a_row_ + 1 : 0;
}

MemoryReclaimer::Candidates MemoryReclaimer::input_holders() const {
  const auto now = std::chrono::steady_clock::now();
  const bool counts_held_input = memory_.excess_held_input() > 0;
  const bool protects_permit_holders = !input_limiter_.has_extra_permits();
  Candidates found;
  for (const auto& [id, client] : clients_) {
    const InputLimiter::ClientState& state = client.flow_state().input;
    const std::size_t bytes =
        state.memory() + (counts_held_input ? client.connection().held_input_memory() : 0);
    if (bytes == 0) continue;
    const bool is_idle = state.progressed_at + kIdleSenderTime < now && !state.has_permit &&
                         !client.is_input_suspended();
    // Clients without a login are cut off first, so that they cannot cause a logged-in user to be
    // cut off. Then come those that have been idle longest, and then the largest. Holders of the
    // base permits go last, or no large message would finish.
    const int priority = (client.account() == nullptr ? 2 : 0) + (is_idle ? 1 : 0);
    auto rank = static_cast<std::int64_t>(state.has_permit && protects_permit_holders ? 0 : bytes);
    if (is_idle) rank = -state.progressed_at.time_since_epoch().count();
    found.push_back({Shortage::kInput, {priority, rank}, bytes, id});
  }
  return found;
}

MemoryReclaimer::Candidates MemoryReclaimer::backlog_holders() const {
  Candidates found;
  for (const auto& [id, client] : clients_) {
    const std::size_t bytes = client.backlog();
    const int priority = client.is_open() ? 0 : 1;
    if (bytes > 0) found.push_back({Shortage::kAllBacklogs, {priority, bytes}, bytes, id});
  }
  return found;
}

MemoryReclaimer::Candidates MemoryReclaimer::stalled_readers(bool include_slow) {
  using Rate = ReadRateMonitor::Rate;
  Candidates found;
  for (const auto& [id, client] : clients_) {
    // Output that is withheld until storage answers is not there for the client to read.
    if (client.connection().backlog() == 0 && !client.waits_for_window()) continue;
    if (client.has_unread_window_updates()) continue;
    const Rate rate = read_rates_.observe(id, client.connection().bytes_taken());
    const bool is_idle = rate == Rate::kStalling || rate == Rate::kStalled;
    const int priority = is_idle ? 1 : 0;
    const std::size_t stored = client.stored_output();
    const std::size_t live = excess_over(client.backlog(), stored);
    if (stored > 0 && is_idle) {
      found.push_back(
          {Shortage::kStoredOutput, {priority, stored}, stored, id, rate == Rate::kStalled});
    }
    if (live > 0 && (is_idle || (rate == Rate::kSlow && include_slow))) {
      const bool may_cut_now = rate == Rate::kStalled || include_slow;
      found.push_back({Shortage::kLiveBacklogs, {priority, live}, live, id, may_cut_now});
    }
  }
  read_rates_.end_tick();
  return found;
}

bool MemoryReclaimer::cut_off(Shortage shortage, const Candidates& candidates,
                              std::size_t bytes_to_free) {
  bool has_cut = false;
  for (const Candidate& candidate : candidates) {
    if (bytes_to_free == 0) break;
    if (candidate.shortage != shortage) continue;
    bytes_to_free = excess_over(bytes_to_free, candidate.bytes);
    if (!candidate.may_cut_now) continue;
    clients_.run_on_client(candidate.id, [shortage](Client& client) {
      client.cut_off(reclaim_error(shortage));
      // OpenSSL frees a partial record only with the connection.
      if (shortage == Shortage::kInput && client.flow_state().input.has_partial_record) {
        client.mutable_connection().close_now();
      }
    });
    has_cut = true;
  }
  return has_cut;
}

}  // namespace holler::server
