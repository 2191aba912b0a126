#include "broker/protocols/amqp/session.h"

#include <fmt/format.h>

namespace holler::amqp {

Session::Session(session::SessionContext& context)
    : connection_(context, [this] { channels_.unblock_closing_channels(); }) {
  handshake_ = std::make_unique<Handshake>(connection_, [this, &context] {
    fail({kConnectionForced,
          "the handshake took more than " + core::format_duration(context.broker().login_timeout)});
  });
}

std::size_t Session::on_input(std::string_view input) {
  const std::size_t offered = input.size();
  session::FlowControl& flow = connection_.session.flow();
  if (heartbeat_ && !input.empty()) heartbeat_->on_received();
  if (connection_.stage == Stage::kHeader) handshake_->take_protocol_header(input);
  if (Failure failure = channels_.run_deferred()) fail(std::move(*failure));
  while (!input.empty() && takes_frames() && flow.may_continue()) {
    if (Failure failure = take_frame(input)) fail(std::move(*failure));
  }
  connection_.batcher.flush();
  splitter_.release();
  if (connection_.stage >= Stage::kClosing) input = {};
  if (connection_.stage == Stage::kClosing && channels_.is_idle()) {
    transport_.mark_close_orderly();
    transport_.close({core::ErrorCode::kShuttingDown, "the client has asked to close"});
  }
  if (channels_.has_deferred() && !flow.may_continue()) flow.resume_later();
  connection_.memory.report_input(splitter_.memory_used());
  return offered - input.size();
}

Failure Session::take_frame(std::string_view& input) {
  constexpr std::size_t kFrameWork = 256;
  Frame frame;
  // RabbitMQ lets the payload alone reach frame_max, and some clients rely on that.
  const Splitter::Outcome outcome = splitter_.next(input, connection_.writer.frame_max(), frame);
  connection_.session.flow().spend(kFrameWork);
  if (outcome == Splitter::Outcome::kNeedMore) return std::nullopt;
  if (outcome == Splitter::Outcome::kTooLong) {
    return Error{kFrameError,
                 fmt::format("a frame may have {} bytes", connection_.writer.frame_max())};
  }
  if (outcome == Splitter::Outcome::kMalformed) {
    return Error{kFrameError, "a frame has an unknown type, or does not end where it says"};
  }
  if (frame.type == FrameType::kHeartbeat) {
    if (frame.channel == 0) return std::nullopt;
    return Error{kFrameError, "heartbeats belong on channel 0"};
  }
  if (frame.channel != 0) return channels_.on_frame(frame);
  if (frame.type != FrameType::kMethod) {
    return Error{kUnexpectedFrame, "channel 0 takes no content"};
  }
  Reader reader(frame.payload);
  const auto id = reader.number<MethodId>();
  Failure failure = run_connection_method(id, reader.rest());
  if (failure) failure->method = id;
  return failure;
}

Failure Session::run_connection_method(MethodId id, std::string_view arguments) {
  if (Failure failure; handshake_ && handshake_->run_expected(id, arguments, failure)) {
    if (failure) return failure;
    if (id == ConnectionTuneOk::kId) start_heartbeats(handshake_->heartbeat_interval());
    if (id == ConnectionOpen::kId) handshake_.reset();
  } else if (id == ConnectionUpdateSecret::kId && connection_.stage == Stage::kRunning) {
    return update_secret(arguments);
  } else if (id == ConnectionClose::kId) {
    connection_.stage = Stage::kClosing;
    connection_.batcher.flush();
    // The client drops whatever is delivered while its channels finish their work.
    if (!channels_.is_idle()) channels_.cancel_consumers();
  } else if (id >> 16U != ConnectionClose::kId >> 16U) {
    return Error{kChannelError, "channel 0 takes only the methods of the connection"};
  } else if (id != ConnectionBlocked::kId && id != ConnectionUnblocked::kId) {
    return Error{kCommandInvalid, "that method is unknown, or out of its turn"};
  }
  return std::nullopt;
}

Failure Session::update_secret(std::string_view arguments) {
  ConnectionUpdateSecret method;
  if (!decode(arguments, method)) return malformed_frame();
  // A password does not expire, so as in RabbitMQ such a login stays as it is.
  if (session::Login& login = connection_.session.login(); login.token_time_left()) {
    connection_.batcher.flush();
    if (const core::Refusal refusal = login.renew_token(method.new_secret)) {
      return Error{kNotAllowed, "New secret was refused: " + refusal->text};
    }
  }
  connection_.writer.send(0, ConnectionUpdateSecretOk());
  return std::nullopt;
}

void Session::on_login(const core::Refusal& refusal) {
  if (connection_.stage != Stage::kLogin) return;
  if (Failure failure = handshake_->on_login(refusal)) fail(std::move(*failure));
}

void Session::start_heartbeats(core::Duration interval) {
  if (interval == core::Duration(0)) return;
  const auto on_silence = [this] {
    // Silence does not count while the broker is not reading the client.
    if (connection_.session.flow().is_input_suspended() || !takes_frames()) {
      heartbeat_->on_received();
      connection_.writer.send_heartbeat();
    } else if (transport_.is_open()) {
      transport_.cut_off({core::ErrorCode::kTimeout, "nothing was heard for three heartbeats"});
    }
  };
  heartbeat_ = std::make_unique<net::Heartbeat>(
      transport_.loop(), interval, [this] { connection_.writer.send_heartbeat(); }, on_silence);
  connection_.writer.set_heartbeat(heartbeat_.get());
}

void Session::on_end_of_input() {
  if (connection_.stage == Stage::kStartOk) {
    transport_.log_refusal(fmt::format(
        "the AMQP client left before it logged in; it was offered {}", handshake_->mechanisms()));
  }
  if (connection_.stage != Stage::kClosing && channels_.is_idle()) transport_.close();
}

void Session::fail(Error error) {
  if (connection_.stage == Stage::kClosed) return;
  connection_.batcher.flush();
  if (std::exchange(connection_.stage, Stage::kClosed) == Stage::kHeader) {
    transport_.log_refusal(error.text);
    transport_.close();
  } else {
    error_ = std::move(error);
    transport_.close({core::ErrorCode::kSyntax, error_->text});
  }
}

void Session::write_final_error(const core::Error& error) {
  const Stage stage = std::exchange(connection_.stage, Stage::kClosed);
  const DroppedMessages& dropped = connection_.dropped;
  // If the stream ends right after the close, the clients for Go and PHP report only the end.
  if (stage == Stage::kClosing || error_) transport_.output().let_peer_close_first();
  // Close-ok promises that everything before the close has been dealt with.
  if (stage == Stage::kClosing && channels_.is_idle()) {
    if (dropped.count == 0) {
      connection_.writer.send(0, ConnectionCloseOk());
      return;
    }
    error_ = dropped.error(dropped.count);
  }
  // Clients accept a close even in place of connection.start.
  const bool is_over_limit = stage == Stage::kHeader && error.code == core::ErrorCode::kLimit;
  Error reason = error_.value_or(Error{is_over_limit ? kNotAllowed : kConnectionForced,
                                       fmt::format("{}: {}", core::name(error.code), error.text)});
  if (!error_ && dropped.count > 0) reason.text += "; " + dropped.error(dropped.count).text;
  if (handshake_ && error.code != core::ErrorCode::kShuttingDown) {
    transport_.log_refusal("the AMQP handshake failed: " + reason.reply_text());
  }
  connection_.writer.send(0, close_method<ConnectionClose>(reason, reason.reply_text()));
}

// The socket may linger for seconds. The budget no longer counts this memory, so it is freed now.
void Session::on_closed() {
  connection_.stage = Stage::kClosed;
  connection_.writer.set_heartbeat(nullptr);
  heartbeat_.reset();
  handshake_.reset();
  std::exchange(splitter_, {});  // Unlike an assignment, this frees the capacity.
  connection_.batcher.clear();
  channels_.clear();
}

}  // namespace holler::amqp
