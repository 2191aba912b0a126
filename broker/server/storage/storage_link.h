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
#include "broker/server/shards/shard_context.h"
#include "broker/server/storage_thread.h"
#include "broker/session/storage.h"

namespace holler::server {

class StorageSession;
class StoredMessages;

// One shard's side of the storage thread: it collects commands, and hands out the events that come
// back. Events come in batches, one for each commit, and every shard reads every batch.
class StorageLink {
 public:
  struct Cost {
    std::size_t weight = 0;  // Toward its session's fair share. It is handed back with the answer.
    std::size_t memory = 0;
  };

  StorageLink(ShardContext& shard, const ShardContexts& all, StorageThread& thread,
              StoredMessages& messages);

  // The session gets the events for this client, until it is detached.
  void attach(core::ClientId client, StorageSession& session) { sessions_[client] = &session; }
  void detach(core::ClientId client);

  session::CommandId submit(core::ClientId client, engine::Order command, Cost cost,
                            std::shared_ptr<const core::User> user);
  void when_answered(session::CommandId command, session::AnswerCallback callback);
  // For a command that needs no answer.
  void notify(core::ClientId client, engine::Order command);
  // For a command of the shard itself.
  void submit_own(engine::Order command, session::AnswerCallback callback);
  // Passes the commands to the storage thread.
  void send();

  std::uint64_t event_batches_available() const { return thread_.editions(); }
  std::uint64_t event_batches_read() const { return batches_read_; }
  void read_until(std::uint64_t batches);

  // The weight that one session may have unanswered: an equal share for each that has any.
  std::size_t fair_weight() const { return capacity_ / std::max<std::size_t>(busy_sessions_, 1); }
  void count_busy_session(bool is_busy) { is_busy ? ++busy_sessions_ : --busy_sessions_; }
  // Storage has had commands for a while, and has answered none.
  bool is_stalled() const;
  // Messages with history have come from other brokers, or been missed.
  bool has_shared_history() const { return has_shared_history_; }

 private:
  struct Unanswered {
    Cost cost;
    session::AnswerCallback callback;
  };

  core::ClientId own_id() const { return make_client_id(shard_.index, 0); }
  StorageSession* find(core::ClientId client) const;
  void handle(core::ClientId client, const engine::Answer& answer);
  void handle(core::ClientId client, const auto& event);

  ShardContext& shard_;
  const ShardContexts& all_;
  StorageThread& thread_;
  StoredMessages& messages_;
  const std::size_t capacity_;
  std::unordered_map<core::ClientId, StorageSession*> sessions_;
  std::vector<engine::Command> outgoing_;
  std::unordered_map<session::CommandId, Unanswered> unanswered_;
  session::CommandId last_command_ = 0;
  std::chrono::steady_clock::time_point waiting_since_;
  std::size_t busy_sessions_ = 0;
  std::uint64_t batches_read_ = 0;
  bool has_shared_history_ = false;
};

}  // namespace holler::server
