#include "broker/protocols/amqp/session.h"

#include <event2/util.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "broker/protocols/amqp/arguments.h"
#include "broker/protocols/amqp/make_session.h"

namespace holler::amqp {
namespace {

constexpr std::size_t kFrameWork = 256;
constexpr std::size_t kMostDeferred = 256 * core::kKiB;
// Shorter pauses are part of any burst, and clients log each one that they are told of.
constexpr core::Duration kLongHold{250};
constexpr core::Duration kProbeInterval{500};

}  // namespace

Session::Session(runtime::Shard& shard, net::Stream stream)
    : Client(shard, std::move(stream), kProtocol),
      handshake_deadline_(std::make_unique<net::Timer>(
          loop(),
          [this] {
            end({Code::kConnectionForced, "the handshake took more than " +
                                              core::format_duration(settings().login_timeout)});
          })),
      hold_timer_(loop(),
                  [this] {
                    is_long_held_ = is_held();
                    tell_if_blocked();
                  }),
      probe_timer_(loop(), [this] { probe(); }),
      confirm_timer_(loop(), [this] { write_due_confirms(); }) {
  handshake_deadline_->start(settings().login_timeout);
}

std::size_t Session::consume(std::string_view input) {
  const std::size_t offered = input.size();
  if (pulse_ && !input.empty()) pulse_->heard();
  if (stage_ == Stage::kHeader) take_protocol_header(input);
  catch_up();
  while (!input.empty() && takes_frames() && may_continue()) take_frame(input);
  flush();
  splitter_.release();
  if (stage_ >= Stage::kLeaving) input = {};
  if (stage_ == Stage::kLeaving && behind_.empty()) {
    expect_departure();
    close({core::ErrorCode::kShuttingDown, "the client has asked to close"});
  }
  if (!behind_.empty() && !may_continue()) resume_later();
  set_unfinished_input(splitter_.unfinished_size() + incoming_bytes_ + deferred_bytes_,
                       std::exchange(has_finished_publish_, false));
  return offered - input.size();
}

bool Session::takes_frames() const {
  return stage_ < Stage::kLeaving && deferred_bytes_ < kMostDeferred;
}

void Session::take_frame(std::string_view& input) {
  Frame frame;
  // RabbitMQ lets the payload alone reach the maximum, and some clients count on that.
  const Splitter::Outcome outcome = splitter_.next(input, frame_max_, frame);
  spend(kFrameWork);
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
  if (behind_.empty()) close();
}

void Session::end(Fault fault) {
  if (stage_ == Stage::kEnded) return;
  flush();
  const core::Error error{core::ErrorCode::kSyntax, fault.text};
  if (stage_ != Stage::kHeader) farewell_ = std::move(fault);
  stage_ = Stage::kEnded;
  farewell_ ? close(error) : close();
}

void Session::on_closing(bool /*discard_backlog*/) { write_due_confirms(); }

void Session::write_farewell(const core::Error& error) {
  const Stage stage = std::exchange(stage_, Stage::kEnded);
  // Close-ok says that all that came before has been dealt with.
  const auto is_idle = [](const auto& entry) { return entry.second.is_idle(); };
  if (stage == Stage::kLeaving && behind_.empty() && std::ranges::all_of(channels_, is_idle)) {
    write(0, ConnectionCloseOk());
    return;
  }
  // Clients take a close even in place of connection.start.
  const bool is_turned_away = stage == Stage::kHeader && error.code == core::ErrorCode::kLimit;
  const Fault fault =
      farewell_.value_or(Fault{is_turned_away ? Code::kNotAllowed : Code::kConnectionForced,
                               fmt::format("{}: {}", core::name(error.code), error.text)});
  write(0, ConnectionClose{static_cast<std::uint16_t>(fault.code), fault.reply_text(),
                           static_cast<std::uint16_t>(fault.method >> 16U),
                           static_cast<std::uint16_t>(fault.method)});
}

void Session::on_held() { hold_timer_.start(kLongHold); }

void Session::on_released() {
  is_long_held_ = false;
  tell_if_blocked();
}

void Session::on_blocked(const queue::Blocked& blocked) {
  storage_block_ = blocked.reason;
  tell_if_blocked();
  probe_timer_.start(kProbeInterval);
}

// A client that waits for room is not read, so only a write can show that it has gone. Its own jobs
// or exclusive queues may be what takes the room.
void Session::probe() {
  if (storage_block_.empty() || !is_open()) return;
  if (connection().has_lost_output()) {
    cut_off({core::ErrorCode::kTimeout, "it left while its messages waited for room"});
    return;
  }
  write_heartbeat();
  probe_timer_.start(kProbeInterval);
}

void Session::write_heartbeat() {
  std::string heartbeat;
  append_frame(heartbeat, FrameType::kHeartbeat, 0, [](Writer&) {});
  connection().send(heartbeat);
}

void Session::tell_if_blocked() {
  const bool is_blocked = is_long_held_ || !storage_block_.empty();
  if (!hears_blocked_ || std::exchange(was_told_blocked_, is_blocked) == is_blocked) return;
  if (!is_blocked) {
    write(0, ConnectionUnblocked());
  } else if (is_long_held_) {
    write(0, ConnectionBlocked{"a subscriber is behind"});
  } else {
    write(0, ConnectionBlocked{storage_block_});
  }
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

std::unique_ptr<runtime::Client> make_session(runtime::Shard& shard, net::Stream stream) {
  return std::make_unique<Session>(shard, std::move(stream));
}

queue::FieldsReader fields_reader() { return header_fields; }

bool are_properties(std::string_view bytes) {
  Properties properties;
  return decode_properties(bytes, properties);
}

}  // namespace holler::amqp
