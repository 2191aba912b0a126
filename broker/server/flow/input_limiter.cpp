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

InputLimiter::InputLimiter(ShardContext& shard, const ShardContexts& all, ClientTable& clients,
                           MemoryBudget& memory, Permits& permits)
    : shard_(shard),
      all_(all),
      clients_(clients),
      memory_(memory),
      permits_(permits),
      usual_permits_(std::max<std::size_t>(1, shard.settings.limits.unfinished_input_share() / 4 /
                                                  shard.settings.limits.max_payload)),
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
    permits_.bytes += bytes - before;
    if (!is_new && bytes > 0) return;
    if (client.is_open()) permits_.extra = permits_.extra / 2;
    take_back(client);
  }
  if ((is_new || bytes > before) && !state.waits_for_permit && needs_permit(bytes)) wait(client);
}

void InputLimiter::set_partial_record(Client& client, bool has_one) {
  if (has_one == client.flow_state().input.has_partial_record) return;
  ClientState& state = client.mutable_flow_state().input;
  if (state.unfinished_bytes == 0) state.progressed_at = std::chrono::steady_clock::now();
  const std::size_t before = state.memory();
  state.has_partial_record = has_one;
  memory_.resize_unfinished_input(before, state.memory());
}

// The last quarter of the share is for those with a permit. In the quarter before it, each message
// gets a small part of what is left, so that modest ones pass while the largest wait.
bool InputLimiter::needs_permit(std::size_t unfinished) const {
  if (unfinished <= kLargeMessage) return false;
  if (!memory_.has_room_for_messages()) return true;
  const std::size_t share = shard_.settings.limits.unfinished_input_share();
  const std::size_t used = memory_.unfinished_input();
  if (used <= share / 2) return false;
  return unfinished > excess_over(share / 4 * 3, excess_over(used, permits_.bytes)) / 32;
}

void InputLimiter::wait(Client& client) {
  client.mutable_flow_state().input.waits_for_permit = true;
  client.exhaust_budget();
  client.pause();
  waiting_.push_back({client.id(), std::chrono::steady_clock::now().time_since_epoch().count()});
  if (!timer_.running()) timer_.start(kTick);
}

void InputLimiter::grant_permits() {
  std::atomic<std::int64_t>& own_since = permits_.waiting_since[shard_.index];
  if (waiting_.empty() && own_since == Permits::kNever) return;
  const bool has_room = memory_.has_room_for_messages();
  while (has_room && !waiting_.empty()) {
    Client* client = clients_.find_open(waiting_.front().id);
    if (client != nullptr && !(has_waited_longest(waiting_.front().since) && try_grant(*client))) {
      break;
    }
    resume(waiting_.begin());
  }
  const std::int64_t since =
      has_room && !waiting_.empty() ? waiting_.front().since : Permits::kNever;
  if (own_since.exchange(since) != since) wake_waiting_shards();
}

bool InputLimiter::has_waited_longest(std::int64_t since) const {
  return std::ranges::all_of(all_, [&](const ShardContext& other) {
    return &other == &shard_ || permits_.waiting_since[other.index] >= since;
  });
}

bool InputLimiter::try_grant(Client& client) {
  for (std::size_t taken = permits_.taken; taken < usual_permits_ + permits_.extra;) {
    if (!permits_.taken.compare_exchange_weak(taken, taken + 1)) continue;
    ClientState& state = client.mutable_flow_state().input;
    state.has_permit = true;
    permits_.bytes += state.unfinished_bytes;
    holders_[client.id()] = 0;
    return true;
  }
  return false;
}

void InputLimiter::take_back(Client& client) {
  ClientState& state = client.mutable_flow_state().input;
  state.has_permit = false;
  holders_.erase(client.id());
  --permits_.taken;
  permits_.bytes -= state.unfinished_bytes;
  wake_waiting_shards();
}

void InputLimiter::resume(std::list<Waiter>::iterator waiter) {
  Client* client = clients_.find(waiter->id);
  waiting_.erase(waiter);
  if (client == nullptr) return;
  client->mutable_flow_state().input.waits_for_permit = false;
  client->resume();
}

void InputLimiter::wake_waiting_shards() const {
  for (const ShardContext& other : all_) {
    if (permits_.waiting_since[other.index] != Permits::kNever) other.waker.wake();
  }
}

void InputLimiter::tick() {
  std::vector<Client*> idle;
  for (auto& [id, sent] : holders_) {
    Client* client = clients_.find(id);
    const std::size_t before = std::exchange(sent, client->flow_state().input.unfinished_bytes);
    if (before > 0 && sent < before + kInputProgress) idle.push_back(client);
  }
  for (Client* client : idle) {
    if (!client->is_input_suspended()) ++permits_.extra;
    take_back(*client);
  }
  // A backlog that waits for a window update cannot shrink until the input before that is read.
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto waiter = next++;
    Client* client = clients_.find_open(waiter->id);
    if (client == nullptr || (client->waits_for_window() && try_grant(*client))) resume(waiter);
  }
  if (!waiting_.empty() || !holders_.empty()) timer_.start(kTick);
}

}  // namespace holler::server
