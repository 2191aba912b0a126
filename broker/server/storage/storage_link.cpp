#include "broker/server/storage/storage_link.h"

#include <type_traits>

#include <utility>
#include <variant>

#include "broker/core/buffer/shrink.h"
#include "broker/server/storage/admin_acts.h"
#include "broker/server/storage/broadcast_events.h"
#include "broker/server/storage/storage_session.h"

namespace holler::server {
namespace {

// More would only make each commit longer.
constexpr std::size_t kMaxUnanswered = 4 * core::kMiB;

}  // namespace

StorageLink::StorageLink(ShardContext& shard, const ShardContexts& all,
                         engine::EngineRunner& runner, BroadcastEvents& broadcasts)
    : shard_(shard),
      all_(all),
      engine_(runner),
      broadcasts_(broadcasts),
      capacity_(std::min(kMaxUnanswered, shard.settings.limits.pending_storage_share() / 2 /
                                             shard.settings.threads)) {}

void StorageLink::detach(core::ClientId client) {
  sessions_.erase(client);
  core::shrink_if_sparse(sessions_);
}

StorageSession* StorageLink::find(core::ClientId client) const {
  const auto found = sessions_.find(client);
  return found == sessions_.end() ? nullptr : found->second;
}

session::CommandId StorageLink::submit(engine::Submission submission, Cost cost) {
  if (unanswered_.empty()) waiting_since_ = std::chrono::steady_clock::now();
  submission.command_id = ++last_command_;
  outgoing_.push_back(std::move(submission));
  last_unanswered_ = &unanswered_[last_command_];
  last_unanswered_->cost = cost;
  shard_.stats.memory_pending_storage.add(cost.memory);
  return last_command_;
}

void StorageLink::grow_open(std::size_t bytes) {
  last_unanswered_->cost.quota_bytes += bytes;
  last_unanswered_->cost.memory += bytes;
  shard_.stats.memory_pending_storage.add(bytes);
}

void StorageLink::when_answered(session::CommandId command, Callback callback) {
  unanswered_.at(command).callbacks.push_back(std::move(callback));
}

void StorageLink::submit_without_answer(core::ClientId client, engine::Command command,
                                        core::NamespaceIndex ns) {
  outgoing_.push_back({.client = client, .command = std::move(command), .ns = ns});
}

void StorageLink::submit_for_shard(engine::Command command, session::AnswerCallback callback,
                                   core::NamespaceIndex ns) {
  when_answered(submit({.client = own_id(), .command = std::move(command), .ns = ns}, {}),
                {std::move(callback)});
}

void StorageLink::send() {
  if (!outgoing_.empty()) engine_.submit(outgoing_);
}

bool StorageLink::is_stalled() const {
  return !unanswered_.empty() && std::chrono::steady_clock::now() > waiting_since_ + kTick;
}

// An event is either for one client's session, or for every shard.
void StorageLink::handle(core::ClientId client, const auto& event) {
  if constexpr (requires(StorageSession& session) { session.receive(event); }) {
    if (StorageSession* session = find(client)) session->receive(event);
  } else {
    has_shared_history_ |= std::is_same_v<decltype(event), const engine::FeedMessages&>;
    broadcasts_.receive(client, event);
  }
}

void StorageLink::handle(core::ClientId client, const engine::Answer& answer) {
  if (shard_of(client) != shard_.index) return;
  if (answer.partial_entries != 0) {
    handle_partial(client, answer);
    return;
  }
  const auto entry = unanswered_.extract(answer.command_id);
  if (entry.empty()) return;
  const auto& [cost, callbacks, act] = entry.mapped();
  if (!act.empty() && (!answer.refusal || answer.refusal->code != core::ErrorCode::kDenied)) {
    shard_.settings.inform(with_outcome(act, answer.refusal));
  }
  shard_.stats.memory_pending_storage.subtract(cost.memory);
  if (client == own_id()) {
    callbacks.front().call(answer);
  } else if (StorageSession* session = find(client)) {
    session->receive(answer, cost.quota_bytes, callbacks);
  }
}

void StorageLink::handle_partial(core::ClientId client, const engine::Answer& answer) {
  std::vector<Callback>& waiting = unanswered_.at(answer.command_id).callbacks;
  const auto end = std::ranges::find_if(
      waiting, [&](const Callback& each) { return each.entries > answer.partial_entries; });
  const std::vector<Callback> due(std::make_move_iterator(waiting.begin()),
                                  std::make_move_iterator(end));
  waiting.erase(waiting.begin(), end);
  if (StorageSession* session = find(client)) session->receive(answer, 0, due);
}

void StorageLink::read_until(std::uint64_t batches) {
  if (batches <= batches_read_) return;
  waiting_since_ = std::chrono::steady_clock::now();
  const std::size_t count = batches - std::exchange(batches_read_, batches);
  for (const auto& events : engine_.take_batches(shard_.index, count)) {
    broadcasts_.begin_event_batch();
    for (const engine::Event& event : *events) {
      std::visit([&](const auto& content) { handle(event.client, content); }, event.body);
    }
  }
  Stats& stats = shard_.stats;
  const std::uint64_t freed =
      stats.stored_bytes_delivered.get() - stats.stored_bytes_released.get();
  stats.stored_bytes_released.add(freed);
  // Publishers on other shards may have waited for this.
  if (freed >= shard_.settings.limits.shard_channel_share() / 4) wake_all(all_);
}

}  // namespace holler::server
