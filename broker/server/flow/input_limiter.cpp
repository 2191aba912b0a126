#include "broker/server/flow/input_limiter.h"

#include <algorithm>
#include <utility>

#include "broker/server/connections/client_table.h"

namespace holler::server {
namespace {

constexpr std::size_t kLargeMessage = 16 * core::kKiB;
// A client that sends this much has made progress. It keeps its permit by doing so in each tick.
constexpr std::size_t kInputProgress = 32 * core::kKiB;
// OpenSSL's buffer for one record, and the one that libevent has set aside for its plain text.
constexpr std::size_t kPartialRecordMemory = 28 * core::kKiB;

}  // namespace

std::size_t InputLimiter::ClientState::memory() const {
  return unfinished_bytes + (has_partial_record ? kPartialRecordMemory : 0);
}

InputLimiter::InputLimiter(ShardContext& shard, const ShardContexts& all_shards,
                           ClientTable& clients, MemoryBudget& memory, Permits& permits)
    : shard_(shard),
      all_shards_(all_shards),
      clients_(clients),
      memory_(memory),
      permits_(permits),
      base_permit_count_(std::max<std::size_t>(1, shard.settings.limits.unfinished_input_share() /
                                                      4 / shard.settings.limits.max_payload)),
      timer_(shard.loop, [this] { tick(); }) {}

void InputLimiter::set_unfinished(Client& client, std::size_t bytes, bool is_new) {
  const ClientState& old = client.flow_state().input;
  if (bytes == 0 && old.unfinished_bytes == 0 && !old.has_permit) return;
  ClientState& state = client.mutable_flow_state().input;
  const std::size_t before =
      std::exchange(state.unfinished_bytes, static_cast<std::uint32_t>(bytes));
  if (bytes > 0 && (is_new || before == 0 || bytes / kInputProgress > before / kInputProgress)) {
    state.progressed_at = std::chrono::steady_clock::now();
  }
  memory_.resize_unfinished_input(before, bytes);
  if (state.has_permit) {
    permits_.holder_bytes += bytes - before;
    if (!is_new && bytes > 0) return;
    if (client.is_open()) permits_.extra = permits_.extra / 2;
    revoke_permit(client);
  }
  if ((is_new || bytes > before) && !state.waits_for_permit && needs_permit(bytes)) {
    wait_for_permit(client);
  }
}

void InputLimiter::set_partial_record(Client& client, bool has_record) {
  if (has_record == client.flow_state().input.has_partial_record) return;
  ClientState& state = client.mutable_flow_state().input;
  if (state.unfinished_bytes == 0) state.progressed_at = std::chrono::steady_clock::now();
  const std::size_t before = state.memory();
  state.has_partial_record = has_record;
  memory_.resize_unfinished_input(before, state.memory());
}

// The last quarter of the share is for holders of a permit. In the quarter before it, a message may
// take 1/32 of what is left, so that smaller ones pass while the largest wait.
bool InputLimiter::needs_permit(std::size_t unfinished) const {
  if (unfinished <= kLargeMessage) return false;
  if (!memory_.has_room_for_messages()) return true;
  const std::size_t share = shard_.settings.limits.unfinished_input_share();
  const std::size_t used = memory_.unfinished_input();
  if (used <= share / 2) return false;
  return unfinished > excess_over(share / 4 * 3, excess_over(used, permits_.holder_bytes)) / 32;
}

void InputLimiter::wait_for_permit(Client& client) {
  client.mutable_flow_state().input.waits_for_permit = true;
  client.exhaust_budget();
  client.pause();
  waiters_.push_back({client.id(), std::chrono::steady_clock::now().time_since_epoch().count()});
  timer_.start_if_idle(kTick);
}

void InputLimiter::grant_permits() {
  std::atomic<std::int64_t>& own_since = permits_.waiting_since[shard_.index];
  if (waiters_.empty() && own_since == Permits::kNever) return;
  const bool has_room = memory_.has_room_for_messages();
  while (has_room && !waiters_.empty()) {
    Client* client = clients_.find_open(waiters_.front().id);
    if (client != nullptr && !(has_waited_longest(waiters_.front().since) && try_grant(*client))) {
      break;
    }
    resume(waiters_.begin());
  }
  const std::int64_t since =
      has_room && !waiters_.empty() ? waiters_.front().since : Permits::kNever;
  if (own_since.exchange(since) != since) wake_waiting_shards();
}

bool InputLimiter::has_waited_longest(std::int64_t since) const {
  return std::ranges::all_of(all_shards_, [&](const ShardContext& other) {
    return &other == &shard_ || permits_.waiting_since[other.index] >= since;
  });
}

bool InputLimiter::try_grant(Client& client) {
  for (std::size_t granted = permits_.granted; granted < base_permit_count_ + permits_.extra;) {
    if (!permits_.granted.compare_exchange_weak(granted, granted + 1)) continue;
    ClientState& state = client.mutable_flow_state().input;
    state.has_permit = true;
    permits_.holder_bytes += state.unfinished_bytes;
    permit_holders_[client.id()] = 0;
    return true;
  }
  return false;
}

void InputLimiter::revoke_permit(Client& client) {
  ClientState& state = client.mutable_flow_state().input;
  state.has_permit = false;
  permit_holders_.erase(client.id());
  --permits_.granted;
  permits_.holder_bytes -= state.unfinished_bytes;
  wake_waiting_shards();
}

void InputLimiter::resume(std::list<Waiter>::iterator waiter) {
  Client* client = clients_.find(waiter->id);
  waiters_.erase(waiter);
  if (client == nullptr) return;
  client->mutable_flow_state().input.waits_for_permit = false;
  client->resume();
}

void InputLimiter::wake_waiting_shards() const {
  for (const ShardContext& other : all_shards_) {
    if (permits_.waiting_since[other.index] != Permits::kNever) other.waker.wake();
  }
}

void InputLimiter::tick() {
  std::vector<Client*> idle_holders;
  for (auto& [id, sent] : permit_holders_) {
    Client* client = clients_.find(id);
    const std::size_t before = std::exchange(sent, client->flow_state().input.unfinished_bytes);
    if (before > 0 && sent < before + kInputProgress) idle_holders.push_back(client);
  }
  for (Client* client : idle_holders) {
    if (!client->is_input_suspended()) ++permits_.extra;
    revoke_permit(*client);
  }
  // A backlog that waits for a window update cannot shrink until the input before that is read.
  for (auto next = waiters_.begin(); next != waiters_.end();) {
    const auto waiter = next++;
    Client* client = clients_.find_open(waiter->id);
    if (client == nullptr || (client->waits_for_window() && try_grant(*client))) resume(waiter);
  }
  if (!waiters_.empty() || !permit_holders_.empty()) timer_.start(kTick);
}

}  // namespace holler::server
