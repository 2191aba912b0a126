#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/commands.h"
#include "broker/engine/api/events.h"

namespace holler::session {

// Names a command that storage will answer. 0 is none.
using CommandId = std::uint64_t;
using AnswerCallback = std::function<void(const engine::Answer&)>;
using ResumeCallback = std::function<void(std::uint64_t seq)>;

// A client's use of queues and history. Answers may come in another order than their commands, and
// no callback runs once the client is closed. Jobs go to the session's JobSink.
class Storage {
 public:
  virtual CommandId submit(engine::Order command) = 0;
  // To be called before the session returns to the event loop.
  virtual void when_answered(CommandId command, AnswerCallback callback) = 0;
  void submit(engine::Order command, AnswerCallback callback) {
    when_answered(submit(std::move(command)), std::move(callback));
  }

  // Subscribes unless the answer is a refusal, and sends history to the MessageSink until it has
  // caught up. If it then stands beyond the last message sent, `on_skipped` gets the seq to resume
  // after.
  virtual void subscribe_from(engine::ReplayStart start, std::string pattern, core::Tag tag,
                              AnswerCallback on_start, ResumeCallback on_skipped = {}) = 0;

  // Refuses the publishes that wait for room, on one channel or, with 0, on all.
  virtual void abandon(engine::ChannelId channel) = 0;
  // Reports how many answers the session keeps until storage has given an earlier one.
  virtual void set_deferred_answers(std::size_t count) = 0;
  // The client has all the commands under way that it may, and is not read until some are answered.
  virtual bool is_busy() const = 0;

 protected:
  ~Storage() = default;
};

}  // namespace holler::session
