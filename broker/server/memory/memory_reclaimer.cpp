#include "broker/server/memory/memory_reclaimer.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "broker/server/connections/client_table.h"

namespace holler::server {
namespace {

constexpr core::Duration kIdleSender{100};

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
                                 PerShard<MemoryReclaimer> all)
    : shard_(shard),
      clients_(clients),
      memory_(memory),
      throttle_(throttle),
      input_(input),
      all_(std::move(all)),
      readers_(whole_ticks(shard.settings.slow_readers.max_stall)),
      timer_(shard.loop, [this] { tick(); }) {}

bool MemoryReclaimer::are_senders_waiting_for_readers() const {
  return memory_.excess(Shortage::kLiveBacklogs) > 0 || memory_.excess(Shortage::kStoredOutput) > 0;
}

void MemoryReclaimer::end_iteration() {
  if (memory_.excess(Shortage::kInput) > 0) reclaim_input();
  if (memory_.excess(Shortage::kAllBacklogs) > 0) reclaim(&MemoryReclaimer::backlog_holders);
  if (are_senders_waiting_for_readers() && !timer_.running()) timer_.start(kTick);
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
    cut(Shortage::kInput, candidates, own_excess);
  }
  reclaim(&MemoryReclaimer::input_holders);
}

void MemoryReclaimer::tick() {
  memory_.refresh();
  const bool is_short = are_senders_waiting_for_readers();
  const bool has_waiters = throttle_.has_waiters() || input_.has_waiters();
  ticks_paused_ =
      has_waiters && memory_.excess(Shortage::kLiveBacklogs) > 0 ? ticks_paused_ + 1 : 0;
  if (is_short) {
    timer_.start(kTick);
    const bool is_too_long = ticks_paused_ >= whole_ticks(shard_.settings.slow_readers.max_holdup);
    all_.run_on(0, [is_too_long](MemoryReclaimer& first) {
      first.is_pause_too_long_ |= is_too_long;
      if (!first.timer_.running()) first.timer_.start(kTick);
    });
  }
  if (shard_.index == 0 && (is_short || is_checking_readers_)) check_readers();
}

void MemoryReclaimer::check_readers() {
  is_checking_readers_ = are_senders_waiting_for_readers();
  const bool slow_ones_too = std::exchange(is_pause_too_long_, false);
  if (is_checking_readers_) {
    reclaim([slow_ones_too](MemoryReclaimer& each) { return each.stalled_readers(slow_ones_too); });
  } else {
    cuts_in_a_row_ = 0;
    all_.run_everywhere([](MemoryReclaimer& each) { each.readers_.end_tick(); });
  }
}

void MemoryReclaimer::reclaim(FindCandidates find) {
  all_.run_on(0, [find = std::move(find)](MemoryReclaimer& first) {
    if (std::exchange(first.is_gathering_, true)) return;
    first.all_.gather<Candidate>(
        [find](MemoryReclaimer& each) {
          each.memory_.refresh();
          return find(each);
        },
        [&first](Candidates candidates) { first.choose(std::move(candidates)); });
  });
}

void MemoryReclaimer::choose(Candidates candidates) {
  is_gathering_ = false;
  memory_.refresh();
  std::ranges::sort(candidates, std::greater{}, &Candidate::rank);
  for (const auto shortage : {Shortage::kInput, Shortage::kAllBacklogs, Shortage::kStoredOutput}) {
    cut(shortage, candidates, memory_.excess(shortage));
  }
  // A block that many clients share is freed only with the last of them, so each try cuts more.
  const std::size_t wanted = memory_.excess(Shortage::kLiveBacklogs)
                             << std::min(cuts_in_a_row_, 16U);
  cuts_in_a_row_ = cut(Shortage::kLiveBacklogs, candidates, wanted) ? cuts_in_a_row_ + 1 : 0;
}

MemoryReclaimer::Candidates MemoryReclaimer::input_holders() const {
  const auto now = std::chrono::steady_clock::now();
  const bool counts_held = memory_.excess_held_input() > 0;
  const bool spares_permits = !input_.has_extra_permits();
  Candidates found;
  for (const auto& [id, client] : clients_) {
    const InputLimiter::ClientState& state = client.flow_state().input;
    const std::size_t bytes =
        state.memory() + (counts_held ? client.connection().held_input_memory() : 0);
    if (bytes == 0) continue;
    const bool is_idle = state.progressed_at + kIdleSender < now && !state.has_permit &&
                         !client.is_input_suspended();
    // Clients without a login go first, or they could have a user's long message cut off. Then come
    // those that have been idle longest, and then the largest. Holders of the usual permits go
    // last, or no large message would finish.
    const int order = (client.account() == nullptr ? 2 : 0) + (is_idle ? 1 : 0);
    auto rank = static_cast<std::int64_t>(state.has_permit && spares_permits ? 0 : bytes);
    if (is_idle) rank = -state.progressed_at.time_since_epoch().count();
    found.push_back({Shortage::kInput, {order, rank}, bytes, id});
  }
  return found;
}

MemoryReclaimer::Candidates MemoryReclaimer::backlog_holders() const {
  Candidates found;
  for (const auto& [id, client] : clients_) {
    const std::size_t bytes = client.backlog();
    const int order = client.is_open() ? 0 : 1;
    if (bytes > 0) found.push_back({Shortage::kAllBacklogs, {order, bytes}, bytes, id});
  }
  return found;
}

MemoryReclaimer::Candidates MemoryReclaimer::stalled_readers(bool slow_ones_too) {
  using Rate = ReadRateMonitor::Rate;
  Candidates found;
  for (const auto& [id, client] : clients_) {
    // Output that is withheld until storage answers is not there for the client to read.
    if (client.connection().backlog() == 0 && !client.waits_for_window()) continue;
    if (client.has_unread_window_updates()) continue;
    const Rate rate = readers_.observe(id, client.connection().bytes_taken());
    const bool is_idle = rate == Rate::kStalling || rate == Rate::kStalled;
    const int order = is_idle ? 1 : 0;
    const std::size_t stored = client.stored_output();
    const std::size_t live = excess_over(client.backlog(), stored);
    if (stored > 0 && is_idle) {
      found.push_back(
          {Shortage::kStoredOutput, {order, stored}, stored, id, rate == Rate::kStalled});
    }
    if (live > 0 && (is_idle || (rate == Rate::kSlow && slow_ones_too))) {
      const bool is_due = rate == Rate::kStalled || slow_ones_too;
      found.push_back({Shortage::kLiveBacklogs, {order, live}, live, id, is_due});
    }
  }
  readers_.end_tick();
  return found;
}

bool MemoryReclaimer::cut(Shortage shortage, const Candidates& candidates, std::size_t wanted) {
  bool has_cut = false;
  for (const Candidate& candidate : candidates) {
    if (wanted == 0) break;
    if (candidate.shortage != shortage) continue;
    wanted = excess_over(wanted, candidate.bytes);
    if (!candidate.is_due) continue;
    all_.run_on(shard_of(candidate.id), [id = candidate.id, shortage](MemoryReclaimer& owner) {
      Client* client = owner.clients_.find(id);
      if (client == nullptr) return;
      client->cut_off(reclaim_error(shortage));
      // OpenSSL frees a partial record only with the connection.
      if (shortage == Shortage::kInput && client->flow_state().input.has_partial_record) {
        client->socket().close_now();
      }
    });
    has_cut = true;
  }
  return has_cut;
}

}  // namespace holler::server
