#include "broker/protocols/amqp/session.h"

#include <event2/util.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "broker/net/loop.h"
#include "broker/protocols/amqp/arguments.h"
#include "broker/protocols/amqp/protocol.h"

namespace holler::amqp {
namespace {

constexpr std::size_t kFrameWork = 256;

}  // namespace

Session::Session(session::SessionContext& context)
    : context_(context),
      handshake_deadline_(std::make_unique<net::Timer>(
          context_.transport().loop(),
          [this] {
            end({Code::kConnectionForced,
                 "the handshake took more than " +
                     core::format_duration(context_.broker().login_timeout)});
          })),
      hold_timer_(context_.transport().loop(),
                  [this] {
                    is_long_held_ = context_.flow().is_paused();
                    tell_if_blocked();
                  }),
      probe_timer_(context_.transport().loop(), [this] { probe(); }),
      confirm_timer_(context_.transport().loop(), [this] { write_due_confirms(); }) {
  handshake_deadline_->start(context_.broker().login_timeout);
}

std::size_t Session::on_input(std::string_view input) {
  const std::size_t offered = input.size();
  if (heartbeat_ && !input.empty()) heartbeat_->heard();
  if (stage_ == Stage::kHeader) take_protocol_header(input);
  catch_up();
  while (!input.empty() && takes_frames() && context_.flow().may_continue()) take_frame(input);
  flush();
  splitter_.release();
  if (stage_ >= Stage::kLeaving) input = {};
  if (stage_ == Stage::kLeaving && has_caught_up()) {
    context_.transport().mark_close_orderly();
    context_.transport().close({core::ErrorCode::kShuttingDown, "the client has asked to close"});
  }
  if (!behind_.empty() && !context_.flow().may_continue()) context_.flow().resume_later();
  report_input_memory();
  return offered - input.size();
}

bool Session::takes_frames() { return stage_ < Stage::kLeaving && may_defer_more(); }

// A client drops what is delivered after its close, and its channels may take a while to catch up.
void Session::begin_to_leave() {
  stage_ = Stage::kLeaving;
  flush();
  if (has_caught_up()) return;
  for (const auto& [tag, consumer] : consumers_) {
    if (tag == consumer.channel->getter || tag == consumer.channel->reply_consumer) continue;
    context_.storage().submit(engine::Cancel{consumer.queue, tag});
  }
}

bool Session::has_caught_up() const {
  const auto is_idle = [](const auto& entry) { return entry.second.is_idle(); };
  return behind_.empty() && std::ranges::all_of(channels_, is_idle);
}

void Session::take_frame(std::string_view& input) {
  Frame frame;
  // RabbitMQ lets the payload alone reach the maximum, and some clients count on that.
  const Splitter::Outcome outcome = splitter_.next(input, frame_max_, frame);
  context_.flow().spend(kFrameWork);
  if (outcome == Splitter::Outcome::kNeedMore) return;
  if (outcome == Splitter::Outcome::kTooLong) {
    end({Code::kFrameError, fmt::format("a frame may have {} bytes", frame_max_)});
  } else if (outcome == Splitter::Outcome::kMalformed) {
    end({Code::kFrameError, "a frame has an unknown type, or does not end where it says"});
  } else if (frame.type == FrameType::kHeartbeat) {
    if (frame.channel != 0) end({Code::kFrameError, "heartbeats belong on channel 0"});
  } else if (frame.channel != 0) {
    take_on_channel(frame);
  } else if (frame.type != FrameType::kMethod) {
    end({Code::kUnexpectedFrame, "channel 0 takes no content"});
  } else {
    Reader reader(frame.payload);
    const auto id = reader.number<MethodId>();
    if (Failure failure = run_on_connection(id, reader.rest())) {
      failure->method = id;
      end(std::move(*failure));
    }
  }
}

// Letters first: a worker acks a job after it has published the result.
void Session::flush() {
  send_letters();
  send_settlements();
  write_due_confirms();
  label_.reset();
}

void Session::on_end_of_input() {
  if (stage_ == Stage::kStartOk) {
    context_.transport().log_refusal(
        fmt::format("the AMQP client left before it logged in; it was offered {}", mechanisms()));
  }
  if (stage_ != Stage::kLeaving && has_caught_up()) context_.transport().close();
}

void Session::end(Fault fault) {
  if (stage_ == Stage::kEnded) return;
  flush();
  const core::Error error{core::ErrorCode::kSyntax, fault.text};
  if (stage_ == Stage::kHeader) {
    context_.transport().log_refusal(fault.text);
  } else {
    farewell_ = std::move(fault);
  }
  stage_ = Stage::kEnded;
  farewell_ ? context_.transport().close(error) : context_.transport().close();
}

void Session::on_closing(bool /*discard_backlog*/) { write_due_confirms(); }

void Session::write_final_error(const core::Error& error) {
  const Stage stage = std::exchange(stage_, Stage::kEnded);
  // If the stream ends right behind an answer, the clients for Go and PHP report only that.
  if (stage == Stage::kLeaving || farewell_) context_.transport().output().let_peer_close_first();
  // Close-ok says that all that came before has been dealt with.
  if (stage == Stage::kLeaving && has_caught_up()) {
    if (unstored_ == 0) {
      write(0, ConnectionCloseOk());
      return;
    }
    farewell_ = unstored_fault(unstored_);
  }
  // Clients take a close even in place of connection.start.
  const bool is_turned_away = stage == Stage::kHeader && error.code == core::ErrorCode::kLimit;
  Fault fault =
      farewell_.value_or(Fault{is_turned_away ? Code::kNotAllowed : Code::kConnectionForced,
                               fmt::format("{}: {}", core::name(error.code), error.text)});
  if (!farewell_ && unstored_ > 0) fault.text += "; " + unstored_fault(unstored_).text;
  if (handshake_deadline_ && error.code != core::ErrorCode::kShuttingDown) {
    context_.transport().log_refusal("the AMQP handshake failed: " + fault.reply_text());
  }
  write(0, ConnectionClose{static_cast<std::uint16_t>(fault.code), fault.reply_text(),
                           static_cast<std::uint16_t>(fault.method >> 16U),
                           static_cast<std::uint16_t>(fault.method)});
}

void Session::write_heartbeat() {
  std::string heartbeat;
  append_frame(heartbeat, FrameType::kHeartbeat, 0, [](Writer&) {});
  context_.transport().output().send(heartbeat);
}

// Straight into blocks of the pool, so that the body is copied once, and freed as it is sent.
std::size_t Session::write_large_body(ChannelId channel, std::string_view body) {
  const std::size_t per_frame = frame_max_ - kFrameOverhead;
  std::size_t size = 0;
  while (!body.empty()) {
    const std::size_t frames = (body.size() + per_frame - 1) / per_frame;
    core::Block block = context_.transport().loop().blocks().take(
        std::min<std::size_t>(kFrameMax, body.size() + frames * kFrameOverhead));
    while (!body.empty() && block.can_append(kFrameOverhead + std::min(body.size(), per_frame))) {
      const std::string_view part = body.substr(0, per_frame);
      write_body_frame(block.append(kFrameOverhead + part.size()), channel, part);
      body.remove_prefix(part.size());
    }
    size += block.size();
    context_.transport().output().send({}, block);
  }
  return size;
}

std::string& Session::scratch() {
  thread_local std::string bytes;
  return bytes;
}

std::string Session::make_name(std::string_view prefix) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::array<unsigned char, 22> random{};
  evutil_secure_rng_get_bytes(random.data(), random.size());
  std::string name(prefix);
  for (const unsigned char byte : random) name.push_back(kDigits[byte % kDigits.size()]);
  return name;
}

Fault Session::malformed() {
  return {Code::kFrameError, "a frame cannot be decoded, or its tables nest too deeply"};
}

session::Protocol protocol() {
  return {.name = "amqp",
          .port_key = "amqp_port",
          .make_session = [](session::SessionContext& context) {
            return std::make_unique<Session>(context);
          }};
}

engine::FieldsReader fields_reader() { return header_fields; }

bool are_properties(std::string_view bytes) {
  Properties properties;
  return decode_properties(bytes, properties);
}

}  // namespace holler::amqp
