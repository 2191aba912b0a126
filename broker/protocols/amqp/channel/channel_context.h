#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "broker/engine/api/commands.h"
#include "broker/protocols/amqp/connection.h"

namespace holler::amqp {

// What the parts of one channel share: they send frames, call the engine and fail the channel
// through it. The channel table keeps a channel alive while the engine owes it an answer.
class ChannelContext {
 public:
  // Called after each answer has been handled. It may destroy the channel.
  using AfterAnswer = std::function<void(ChannelId)>;

  ChannelContext(Connection& owner, ChannelId id, engine::ScopeId scope_id,
                 const AfterAnswer& after_answer)
      : connection(owner), number(id), scope(scope_id), after_answer_(after_answer) {}

  // Takes a method, or a method, properties and a body.
  auto send(const auto&... parts) { return connection.writer.send(number, parts...); }

  // Submits a command for the current method, and makes the channel's later frames wait for the
  // answer. If that is a refusal, the channel fails and `done` is not called.
  void call(engine::Command command, auto done) {
    call_unchecked(std::move(command),
                   [this, done = std::move(done)](const engine::Answer& answer) {
                     if (check(answer)) done(answer);
                   });
  }
  // The same, but `done` also gets refusals.
  void call_unchecked(engine::Command command, auto done) {
    awaits_answer_ = true;
    when_answered(connection.session.storage().submit(std::move(command)),
                  [this, done = std::move(done)](const engine::Answer& answer) {
                    done(answer);
                    awaits_answer_ = false;
                  });
  }
  // For a command that later frames need not wait for.
  void when_answered(session::CommandId id, auto done) {
    connection.session.storage().when_answered(
        id, [this, done = std::move(done)](const engine::Answer& answer) {
          done(answer);
          after_answer_(number);
        });
  }
  bool awaits_answer() const { return awaits_answer_; }
  // Fails the channel and returns false if `answer` is a refusal.
  bool check(const engine::Answer& answer);

  // These only mark the channel as closing. It is closed once the engine has answered everything.
  void close() { is_open_ = false; }
  void fail(Error error);
  void fail_in_storage(Error error);
  bool is_open() const { return is_open_; }
  const Failure& error() const { return error_; }

  // Copies `given` to `name`. An empty name stands for the last queue declared.
  Failure resolve_queue(std::string_view given, std::string& name) const;

  Connection& connection;
  const ChannelId number;
  const engine::ScopeId scope;  // The engine's id for the channel. Unlike `number`, never reused.
  MethodId method = 0;          // The last one that was run.
  std::string last_queue;

 private:
  const AfterAnswer& after_answer_;
  Failure error_;
  bool is_open_ = true;
  bool awaits_answer_ = false;
  bool has_storage_error_ = false;
};

// For a queue or consumer that the client leaves to the broker to name. It cannot be guessed.
std::string random_name(std::string_view prefix);

}  // namespace holler::amqp
