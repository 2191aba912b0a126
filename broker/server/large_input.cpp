#include "broker/server/large_input.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "broker/server/broker.h"
#include "broker/server/client.h"
#include "broker/server/shard.h"

namespace holler::server {
namespace {

constexpr core::Duration kTurnTick{100};
// A sender keeps its turn while it sends this much in each tick.
constexpr std::size_t kLeastInTick = 32 * core::kKiB;

}  // namespace

LargeInput::LargeInput(Shard& shard)
    : shard_(shard),
      turns_(shard.broker().large_input_turns()),
      usual_turns_(std::max<std::size_t>(1, shard.settings().limits.unfinished_input_share() / 4 /
                                                shard.settings().limits.max_payload)),
      timer_(shard.loop(), [this] { tick(); }) {}

void LargeInput::wait(Client& client) {
  client.waits_for_turn_ = true;
  client.set_budget(0);
  client.hold();
  client.report_pause();
  waiting_.push_back({client.id(), std::chrono::steady_clock::now().time_since_epoch().count()});
  if (!timer_.running()) timer_.start(kTurnTick);
}

void LargeInput::finish(Client& client) {
  if (client.is_open()) turns_.extra = turns_.extra / 2;
  end_turn(client);
}

void LargeInput::end_turn(Client& client) {
  client.has_turn_ = false;
  sending_.erase(client.id());
  --turns_.taken;
  turns_.bytes -= client.unfinished_bytes_;
  wake_others();
}

void LargeInput::give_turns() {
  if (waiting_.empty() && ready_since_ == INT64_MAX) return;
  const bool can_pass_on = shard_.memory().has_room_for_messages();
  while (can_pass_on && !waiting_.empty()) {
    Client* client = shard_.find(waiting_.front().id);
    const bool needs_turn = client != nullptr && client->is_open();
    if (needs_turn && !(is_next(waiting_.front().since) && give_turn(*client))) break;
    resume(waiting_.begin());
  }
  const std::int64_t since = can_pass_on && !waiting_.empty() ? waiting_.front().since : INT64_MAX;
  if (ready_since_.exchange(since) != since) wake_others();
}

bool LargeInput::is_next(std::int64_t since) const {
  return std::ranges::all_of(shard_.broker().shards(), [&](const auto& other) {
    return other.get() == &shard_ || other->large_input().ready_since_ >= since;
  });
}

bool LargeInput::give_turn(Client& client) {
  for (std::size_t taken = turns_.taken; taken < usual_turns_ + turns_.extra;) {
    if (!turns_.taken.compare_exchange_weak(taken, taken + 1)) continue;
    client.has_turn_ = true;
    turns_.bytes += client.unfinished_bytes_;
    sending_[client.id()] = 0;
    return true;
  }
  return false;
}

void LargeInput::resume(std::list<Waiter>::iterator waiter) {
  Client* client = shard_.find(waiter->id);
  waiting_.erase(waiter);
  if (client == nullptr) return;
  client->waits_for_turn_ = false;
  client->release();
  client->report_pause();
}

void LargeInput::wake_others() const {
  for (const auto& other : shard_.broker().shards()) {
    if (other->large_input().ready_since_ != INT64_MAX) other->channel().wake();
  }
}

void LargeInput::tick() {
  std::vector<Client*> idle;
  for (auto& [id, sent] : sending_) {
    Client* client = shard_.find(id);
    const std::size_t before = std::exchange(sent, client->unfinished_bytes_);
    if (before > 0 && sent < before + kLeastInTick) idle.push_back(client);
  }
  for (Client* client : idle) {
    if (!client->is_input_suspended()) ++turns_.extra;
    end_turn(*client);
  }
  // A backlog that waits for a window cannot shrink until the input before the grant has been read.
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const auto waiter = next++;
    Client* client = shard_.find(waiter->id);
    if (client == nullptr || !client->is_open() ||
        (client->waits_for_window() && give_turn(*client))) {
      resume(waiter);
    }
  }
  if (!waiting_.empty() || !sending_.empty()) timer_.start(kTurnTick);
}

}  // namespace holler::server
