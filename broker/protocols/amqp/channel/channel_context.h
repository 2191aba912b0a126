#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "broker/engine/api/commands.h"
#include "broker/protocols/amqp/codec/error.h"
#include "broker/protocols/amqp/connection_state.h"
#include "broker/protocols/amqp/frame_writer.h"
#include "broker/session/context.h"

namespace holler::amqp {

// What the parts of one channel share: they send frames, call the engine and fail the channel
// through it. The channel table keeps a channel alive while the engine owes it an answer.
class ChannelContext {
 public:
  // Called after each answer has been handled. It may destroy the channel.
  using AfterAnswer = std::function<void(ChannelId)>;

  ChannelContext(ChannelId number, engine::ScopeId scope, session::SessionContext& session,
                 FrameWriter& writer, const ConnectionState& connection,
                 const AfterAnswer& after_answer)
      : number_(number),
        scope_(scope),
        session_(session),
        writer_(writer),
        connection_(connection),
        after_answer_(after_answer) {}

  ChannelId number() const { return number_; }
  // The engine's name for the channel. Unlike the number, it is never reused.
  engine::ScopeId scope() const { return scope_; }
  session::SessionContext& session() const { return session_; }
  const ConnectionState& connection() const { return connection_; }

  // Takes a method, or a method, properties and a body.
  auto send(const auto&... parts) { return writer_.send(number_, parts...); }

  // Runs a command for the current method. The channel's later frames wait for the answer. If it is
  // a refusal, the channel fails and `done` is not called.
  void call(engine::Command command, auto done) {
    call_unchecked(std::move(command),
                   [this, done = std::move(done)](const engine::Answer& answer) {
                     if (check(answer)) done(answer);
                   });
  }
  // The same, but `done` also gets refusals.
  void call_unchecked(engine::Command command, auto done) {
    is_calling_ = true;
    when_answered(session_.storage().submit(std::move(command)),
                  [this, done = std::move(done)](const engine::Answer& answer) {
                    done(answer);
                    is_calling_ = false;
                  });
  }
  // For a command that later frames need not wait for.
  void when_answered(session::CommandId id, auto done) {
    session_.storage().when_answered(id,
                                     [this, done = std::move(done)](const engine::Answer& answer) {
                                       done(answer);
                                       after_answer_(number_);
                                     });
  }
  bool is_calling() const { return is_calling_; }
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

  MethodId method = 0;  // The last one that was run.
  std::string last_queue;

 private:
  ChannelId number_;
  engine::ScopeId scope_;
  session::SessionContext& session_;
  FrameWriter& writer_;
  const ConnectionState& connection_;
  const AfterAnswer& after_answer_;
  Failure error_;
  bool is_open_ = true;
  bool is_calling_ = false;
  bool has_storage_error_ = false;
};

// For a queue or consumer that the client leaves to the broker to name. It cannot be guessed.
std::string random_name(std::string_view prefix);

}  // namespace holler::amqp
