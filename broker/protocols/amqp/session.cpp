#include "broker/protocols/amqp/session.h"

#include <fmt/format.h>

namespace holler::amqp {

Session::Session(session::SessionContext& context)
    : context_(context),
      writer_(context.transport()),
      memory_(context.flow()),
      blocking_(context, writer_, state_, [this] { channels_.give_up_closing_channels(); }),
      batcher_(context),
      channels_(context, writer_, state_, batcher_, blocking_, memory_) {
  handshake_ = std::make_unique<Handshake>(context, writer_, state_,
                                           [this](auto interval) { start_heartbeats(interval); });
  const core::Duration timeout = context.broker().login_timeout;
  handshake_deadline_ = std::make_unique<net::Timer>(context.transport().loop(), [this, timeout] {
    fail({Code::kConnectionForced,
          "the handshake took more than " + core::format_duration(timeout)});
  });
  handshake_deadline_->start(timeout);
}

std::size_t Session::on_input(std::string_view input) {
  const std::size_t offered = input.size();
  session::FlowControl& flow = context_.flow();
  if (heartbeat_ && !input.empty()) heartbeat_->on_received();
  if (state_.stage == Stage::kHeader) handshake_->take_protocol_header(input);
  if (Failure failure = channels_.run_deferred()) fail(std::move(*failure));
  while (!input.empty() && takes_frames() && flow.may_continue()) {
    if (Failure failure = take_frame(input)) fail(std::move(*failure));
  }
  batcher_.flush();
  splitter_.release();
  if (state_.stage >= Stage::kClosing) input = {};
  if (state_.stage == Stage::kClosing && channels_.is_idle()) {
    context_.transport().mark_close_orderly();
    context_.transport().close({core::ErrorCode::kShuttingDown, "the client has asked to close"});
  }
  if (channels_.has_deferred() && !flow.may_continue()) flow.resume_later();
  memory_.report_input(splitter_.memory_used());
  return offered - input.size();
}

Failure Session::take_frame(std::string_view& input) {
  constexpr std::size_t kFrameWork = 256;
  Frame frame;
  // RabbitMQ lets the payload alone reach frame_max, and some clients rely on that.
  const Splitter::Outcome outcome = splitter_.next(input, writer_.frame_max(), frame);
  context_.flow().spend(kFrameWork);
  if (outcome == Splitter::Outcome::kNeedMore) return std::nullopt;
  if (outcome == Splitter::Outcome::kTooLong) {
    return Error{Code::kFrameError, fmt::format("a frame may have {} bytes", writer_.frame_max())};
  }
  if (outcome == Splitter::Outcome::kMalformed) {
    return Error{Code::kFrameError, "a frame has an unknown type, or does not end where it says"};
  }
  if (frame.type == FrameType::kHeartbeat) {
    if (frame.channel == 0) return std::nullopt;
    return Error{Code::kFrameError, "heartbeats belong on channel 0"};
  }
  if (frame.channel != 0) return channels_.take(frame);
  if (frame.type != FrameType::kMethod)
    return Error{Code::kUnexpectedFrame, "channel 0 takes no content"};
  Reader reader(frame.payload);
  const auto id = reader.number<MethodId>();
  Failure failure = run_connection_method(id, reader.rest());
  if (failure) failure->method = id;
  return failure;
}

Failure Session::run_connection_method(MethodId id, std::string_view arguments) {
  if (handshake_ && handshake_->expects(id)) {
    Failure failure = handshake_->run(arguments);
    if (state_.stage != Stage::kRunning) return failure;
    handshake_.reset();
    handshake_deadline_.reset();
  } else if (id == ConnectionUpdateSecret::kId && state_.stage == Stage::kRunning) {
    // It renews tokens. A password does not expire, so as in RabbitMQ the login stays as it is.
    if (ConnectionUpdateSecret method; !decode(arguments, method)) return malformed_frame();
    writer_.send(0, ConnectionUpdateSecretOk());
  } else if (id == ConnectionClose::kId) {
    state_.stage = Stage::kClosing;
    batcher_.flush();
    // The client drops whatever is delivered while its channels finish their work.
    if (!channels_.is_idle()) channels_.cancel_consumers();
  } else if (id >> 16U != ConnectionClose::kId >> 16U) {
    return Error{Code::kChannelError, "channel 0 takes only the methods of the connection"};
  } else if (id != ConnectionBlocked::kId &&
             id != ConnectionUnblocked::kId) {  // Those need no action.
    return Error{Code::kCommandInvalid, "that method is unknown, or out of its turn"};
  }
  return std::nullopt;
}

void Session::on_login(const core::Refusal& refusal) {
  if (state_.stage != Stage::kLogin) return;
  if (Failure failure = handshake_->on_login(refusal)) fail(std::move(*failure));
}

void Session::start_heartbeats(core::Duration interval) {
  const auto on_silence = [this] {
    if (context_.flow().is_input_suspended() || !takes_frames()) {  // The client is not being read.
      heartbeat_->on_received();
      writer_.send_heartbeat();
    } else if (context_.transport().is_open()) {
      context_.transport().cut_off(
          {core::ErrorCode::kTimeout, "nothing was heard for three heartbeats"});
    }
  };
  heartbeat_ = std::make_unique<net::Heartbeat>(
      context_.transport().loop(), interval, [this] { writer_.send_heartbeat(); }, on_silence);
  writer_.set_heartbeat(heartbeat_.get());
}

void Session::on_end_of_input() {
  if (state_.stage == Stage::kStartOk) {
    context_.transport().log_refusal(fmt::format(
        "the AMQP client left before it logged in; it was offered {}", handshake_->mechanisms()));
  }
  if (state_.stage != Stage::kClosing && channels_.is_idle()) context_.transport().close();
}

void Session::fail(Error error) {
  if (state_.stage == Stage::kClosed) return;
  batcher_.flush();
  if (std::exchange(state_.stage, Stage::kClosed) == Stage::kHeader) {
    context_.transport().log_refusal(error.text);
    context_.transport().close();
  } else {
    error_ = std::move(error);
    context_.transport().close({core::ErrorCode::kSyntax, error_->text});
  }
}

void Session::write_final_error(const core::Error& error) {
  const Stage stage = std::exchange(state_.stage, Stage::kClosed);
  const DroppedMessages& dropped = blocking_.dropped();
  // If the stream ends right after the close, the clients for Go and PHP report only the end.
  if (stage == Stage::kClosing || error_) context_.transport().output().let_peer_close_first();
  // Close-ok promises that everything before the close has been dealt with.
  if (stage == Stage::kClosing && channels_.is_idle()) {
    if (dropped.count == 0) {
      writer_.send(0, ConnectionCloseOk());
      return;
    }
    error_ = dropped.error(dropped.count);
  }
  // Clients accept a close even in place of connection.start.
  const bool is_over_limit = stage == Stage::kHeader && error.code == core::ErrorCode::kLimit;
  Error reason = error_.value_or(Error{is_over_limit ? Code::kNotAllowed : Code::kConnectionForced,
                                       fmt::format("{}: {}", core::name(error.code), error.text)});
  if (!error_ && dropped.count > 0) reason.text += "; " + dropped.error(dropped.count).text;
  if (handshake_ && error.code != core::ErrorCode::kShuttingDown) {
    context_.transport().log_refusal("the AMQP handshake failed: " + reason.reply_text());
  }
  writer_.send(0, close_method<ConnectionClose>(reason, reason.reply_text()));
}

// The socket may linger for seconds, while the session's memory is no longer counted.
void Session::on_closed() {
  state_.stage = Stage::kClosed;
  writer_.set_heartbeat(nullptr);
  heartbeat_.reset();
  handshake_.reset();
  handshake_deadline_.reset();
  std::exchange(splitter_, {});  // Unlike an assignment, this frees the capacity.
  batcher_.clear();
  channels_.clear();
}

}  // namespace holler::amqp
