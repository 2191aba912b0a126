#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "broker/engine/api/commands.h"
#include "broker/engine/api/events.h"
#include "broker/engine/engine_runner.h"
#include "broker/server/shards/shard_context.h"
#include "broker/session/storage.h"

namespace holler::server {

class StorageSession;
class BroadcastEvents;

// One shard's side of the engine: it collects commands, and hands out the events that come
// back. Events come in batches, one for each commit, and every shard reads every batch.
class StorageLink {
 public:
  struct Cost {
    // Toward its session's fair share. It is handed back with the answer.
    std::size_t quota_bytes = 0;
    std::size_t memory = 0;
  };
  struct Callback {
    session::AnswerCallback call;
    std::uint32_t entries = UINT32_MAX;  // A partial answer about so many is enough for it.
  };

  StorageLink(ShardContext& shard, const ShardContexts& all, engine::EngineRunner& runner,
              BroadcastEvents& broadcasts);

  // The session gets the events for this client, until it is detached.
  void attach(core::ClientId client, StorageSession& session) { sessions_[client] = &session; }
  void detach(core::ClientId client);

  // It fills in the submission's command id.
  session::CommandId submit(engine::Submission submission, Cost cost);
  // Has the log say this of the last command, with its outcome, even if its client is gone by then.
  void log_when_answered(std::string act) { last_unanswered_->act = std::move(act); }
  // The command itself, for adding to it. Null once it has been sent, or another has followed it.
  engine::Command* find_open(session::CommandId command) {
    return !outgoing_.empty() && command != 0 && outgoing_.back().command_id == command
               ? &outgoing_.back().command
               : nullptr;
  }
  // The command that find_open() returned has grown by this much.
  void grow_open(std::size_t bytes);
  void when_answered(session::CommandId command, Callback callback);
  // For a command that needs no answer.
  void submit_without_answer(core::ClientId client, engine::Command command,
                             core::NamespaceIndex ns = core::kRootNamespace);
  // For a command of the shard itself.
  void submit_for_shard(engine::Command command, session::AnswerCallback callback,
                        core::NamespaceIndex ns = core::kRootNamespace);
  // Passes the commands to the engine.
  void send();

  std::uint64_t event_batches_available() const { return engine_.batch_count(); }
  std::uint64_t event_batches_read() const { return batches_read_; }
  void read_until(std::uint64_t batches);

  // The bytes that one session may have unanswered: an equal share for each that has any.
  std::size_t quota_per_session() const {
    return capacity_ / std::max<std::size_t>(active_sessions_, 1);
  }
  void count_active_session(bool is_active) { is_active ? ++active_sessions_ : --active_sessions_; }
  // Storage has had commands for a while, and has answered none.
  bool is_stalled() const;
  // Messages with history have come from other brokers, or been missed.
  bool has_shared_history() const { return has_shared_history_; }

 private:
  struct Unanswered {
    Cost cost;
    std::vector<Callback> callbacks;
    std::string act;
  };

  core::ClientId own_id() const { return make_client_id(shard_.index, 0); }
  StorageSession* find(core::ClientId client) const;
  void handle(core::ClientId client, const engine::Answer& answer);
  void handle_partial(core::ClientId client, const engine::Answer& answer);
  void handle(core::ClientId client, const auto& event);

  ShardContext& shard_;
  const ShardContexts& all_;
  engine::EngineRunner& engine_;
  BroadcastEvents& broadcasts_;
  const std::size_t capacity_;
  std::unordered_map<core::ClientId, StorageSession*> sessions_;
  std::vector<engine::Submission> outgoing_;
  std::unordered_map<session::CommandId, Unanswered> unanswered_;
  session::CommandId last_command_ = 0;
  Unanswered* last_unanswered_ =
      nullptr;  // That of last_command_, which saves a lookup for each entry.
  std::chrono::steady_clock::time_point waiting_since_;
  std::size_t active_sessions_ = 0;
  std::uint64_t batches_read_ = 0;
  bool has_shared_history_ = false;
};

}  // namespace holler::server
