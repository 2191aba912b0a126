#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "broker/core/namespaces.h"
#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/commands.h"
#include "broker/engine/api/events.h"

namespace holler::session {

// Names a command that storage will answer. 0 is none.
using CommandId = std::uint64_t;

// One entry of a command that is a batch. Answer::refusal_of(index) says what became of it.
struct BatchEntry {
  CommandId command = 0;
  std::uint32_t index = 0;

  explicit operator bool() const { return command != 0; }
};

using AnswerCallback = std::function<void(const engine::Answer&)>;
using ResumeCallback = std::function<void(std::uint64_t seq)>;

// A client's use of queues and history. Answers may come in another order than their commands, and
// no callback runs once the client is closed. Jobs go to the session's JobSink.
class Storage {
 public:
  virtual CommandId submit(engine::Command command) = 0;
  // To be called before the session returns to the event loop. A command may have many callbacks.
  // If a batch has to wait for room, a callback may get a partial answer, which covers the entries
  // that were added before it.
  virtual void when_answered(CommandId command, AnswerCallback callback) = 0;
  // `callback` gets the entry's refusal, which is empty if it has succeeded.
  void when_done(BatchEntry entry, auto callback) {
    when_answered(entry.command, [entry, done = std::move(callback)](const engine::Answer& answer) {
      done(answer.refusal_of(entry.index));
    });
  }
  void submit(engine::Command command, AnswerCallback callback) {
    when_answered(submit(std::move(command)), std::move(callback));
  }
  // In another namespace, which the client does not enter. It is `denied` unless the user belongs
  // there. It is not for publishing or consuming, which count toward the client's own namespace.
  virtual void submit_in(const core::Namespace& where, engine::Command command,
                         AnswerCallback callback) = 0;

  // These two add to the client's last command if they can, so that a run of them is one batch.
  // Protocols publish through Topics, which calls publish() for a topic that is stored.
  virtual BatchEntry publish(std::string_view topic, const core::Message& message,
                             engine::Publish::Source source, engine::ScopeId blocking_scope) = 0;
  virtual BatchEntry settle(engine::DeliveryId job, engine::Settle::Action action,
                            std::optional<core::Duration> delay, std::string_view error) = 0;

  // Subscribes unless the answer is a refusal, and sends history to the MessageSink until it has
  // caught up. If it catches up at a seq above the last one that it sent, `on_skipped` gets that
  // seq, for the client to resume after.
  virtual void subscribe_from(engine::ReplayStart start, std::string pattern, core::Tag tag,
                              AnswerCallback on_start, ResumeCallback on_skipped = {}) = 0;

  // For a JobSink that keeps jobs and writes them later, all at once: `write` does that.
  virtual void write_kept_jobs(const std::function<void()>& write) = 0;
  // If the client leaves, the jobs that it holds now go back as if they had never reached it, so
  // that no delivery limit can discard them.
  virtual void count_jobs_as_unsent() = 0;

  // What the engine knows this client as.
  virtual core::ClientId client_id() const = 0;
  // Refuses the publishes that wait for room, of one scope or, with 0, of all.
  virtual void stop_waiting(engine::ScopeId scope) = 0;
  // Reports how many answers the session keeps until storage has given an earlier one.
  virtual void set_deferred_answers(std::size_t count) = 0;
  // The client has reached its limit of unanswered commands, and is not read until some finish.
  virtual bool is_busy() const = 0;

 protected:
  ~Storage() = default;
};

}  // namespace holler::session
