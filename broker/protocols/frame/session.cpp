#include "broker/protocols/frame/session.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/net/loop.h"
#include "broker/protocols/frame/convert.h"
#include "broker/protocols/frame/encoder.h"
#include "broker/protocols/frame/protocol.h"

namespace holler::frame {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr core::Duration kHelloDeadline = std::chrono::seconds(5);
constexpr core::Duration kFastestHeartbeat{50};
constexpr core::Duration kSlowestHeartbeat = std::chrono::hours(1);
constexpr std::size_t kLeastCredit = 16 * core::kKiB;
constexpr std::size_t kMostCredit = core::kMiB;
constexpr std::size_t kFrameWork = 2 * core::kKiB;
constexpr std::size_t kLargestReusedFrame = 128 * core::kKiB;

}  // namespace

Session::Session(session::SessionContext& context, Commons& commons)
    : context_(context),
      commons_(&commons),
      hello_deadline_(std::make_unique<net::Timer>(context_.transport().loop(),
                                                   [this] { refuse_protocol(); })) {
  hello_deadline_->start(kHelloDeadline);
}

std::size_t Session::on_input(std::string_view input) {
  const std::size_t offered = input.size();
  if (hello_deadline_ && sniffer_.check(input) == wire::HelloSniffer::Verdict::kOther) {
    refuse_protocol();
  }
  if (heartbeat_ && (suspended_ || !input.empty())) heartbeat_->heard();
  if (suspended_) continue_suspended();
  bool saw_frame = false;
  while (!input.empty() && context_.flow().may_continue() && !suspended_) {
    const auto event = splitter_.next(input, hello_deadline_ ? wire::kMaxHello : max_frame());
    if (event.kind == wire::Splitter::Kind::kNeedMore) break;
    saw_frame = true;
    if (const Refusal refusal = handle(event)) context_.transport().close(*refusal);
  }
  if (suspended_ && !depends_on_unanswered(suspended_->frame)) context_.flow().resume_later();
  splitter_.release();
  context_.flow().set_unfinished_input(suspended_ ? suspended_->size : splitter_.unfinished_size(),
                                       saw_frame);
  grant_credit();
  return offered - input.size();
}

// In text, for the person who has come here with telnet.
void Session::refuse_protocol() {
  const auto lines = context_.broker().port_of("lines");
  context_.transport().send(fmt::format("-ERR {} this port takes Protocol Buffers frames{}\r\n",
                                        core::name(ErrorCode::kWrongProtocol),
                                        lines ? fmt::format("; telnet to port {}", *lines) : ""));
  context_.transport().close();
}

// A refusal here ends the connection.
Refusal Session::handle(const wire::Splitter::Event& event) {
  if (event.kind == wire::Splitter::Kind::kTooLong || wire::has_too_many_values(event.body)) {
    return Error{ErrorCode::kTooLong,
                 fmt::format("a frame may have {} bytes and {} values, and a Hello {} bytes",
                             max_frame(), wire::kMaxValues, wire::kMaxHello)};
  }
  context_.flow().spend(kFrameWork);
  v1::ClientFrame& frame = commons_->frame;
  Refusal refusal;
  if (!wire::parse(event.body, frame)) {
    refusal = {ErrorCode::kSyntax, "that is no ClientFrame, or a batch's sizes do not add up"};
  } else if (frame.has_hello() != (hello_deadline_ != nullptr)) {
    refusal = {ErrorCode::kSyntax, "Hello comes first, and once"};
  } else if (frame.has_publish() || frame.has_request()) {
    if (credit_ <= 0) refusal = {ErrorCode::kLimit, "publish only while your credit is above 0"};
    credit_ -= static_cast<std::int64_t>(event.wire_size);
    commons_->publishers += std::exchange(has_published_, true) ? 0U : 1U;
  }
  if (!refusal) refusal = dispatch(frame);

  // Each string in a reused frame keeps the largest size that it ever had.
  commons_->bytes_since_fresh += event.wire_size;
  if (event.wire_size > kLargestReusedFrame || commons_->bytes_since_fresh > 4 * core::kMiB) {
    frame.Clear();
    commons_->bytes_since_fresh = 0;
  }
  return refusal;
}

// A connection's frames take effect in order, though storage answers later.
bool Session::depends_on_unanswered(const v1::ClientFrame& frame) const {
  switch (frame.kind_case()) {
    case v1::ClientFrame::kPublish:
    case v1::ClientFrame::kRequest:
      return unanswered_route_changes_ > 0;
    case v1::ClientFrame::kUnsubscribe:
      return undecided_.contains(frame.unsubscribe().subscription());
    default:
      return false;
  }
}

void Session::suspend(v1::ClientFrame& frame, std::optional<Place> next) {
  // Parsed, a batch or a header takes far more than its bytes.
  constexpr int kBytesPerObject = 200;
  int objects = frame.request().headers_size();
  int numbers = frame.settle().jobs_size();
  for (const v1::Batch& batch : frame.publish().batches()) {
    objects += 1 + batch.headers_size();
    numbers += batch.sizes_size();
  }
  const std::size_t size =
      frame.ByteSizeLong() + static_cast<std::size_t>(kBytesPerObject * objects + 8 * numbers);
  suspended_ = std::make_unique<Suspended>(Suspended{std::move(frame), next, size});
}

void Session::continue_suspended() {
  if (suspended_->next) {
    if (continue_items(suspended_->frame, *suspended_->next)) suspended_.reset();
  } else if (!depends_on_unanswered(suspended_->frame)) {
    const std::unique_ptr<Suspended> waited = std::move(suspended_);
    dispatch(waited->frame);
  }
}

Refusal Session::dispatch(v1::ClientFrame& frame) {
  if (depends_on_unanswered(frame)) {
    suspend(frame, std::nullopt);
    return std::nullopt;
  }
  switch (frame.kind_case()) {
    case v1::ClientFrame::kHello:
      return greet(frame.hello());
    case v1::ClientFrame::kPublish:
    case v1::ClientFrame::kSettle:
      begin_items(frame);
      break;
    case v1::ClientFrame::kWindow:
      open_window(frame.window().bytes());
      break;
    case v1::ClientFrame::kSubscribe:
      run(frame.subscribe());
      break;
    case v1::ClientFrame::kUnsubscribe:
      run(frame.unsubscribe());
      break;
    case v1::ClientFrame::kRequest:
      run(frame.request());
      break;
    case v1::ClientFrame::kListTopics:
      run(frame.list_topics());
      break;
    case v1::ClientFrame::kGetStats:
      run(frame.get_stats());
      break;
    case v1::ClientFrame::kConsume:
      run(frame.consume());
      break;
    case v1::ClientFrame::kDeclareQueue:
      run(frame.declare_queue());
      break;
    case v1::ClientFrame::kManageQueue:
      run(frame.manage_queue());
      break;
    case v1::ClientFrame::kListQueues:
      run(frame.list_queues());
      break;
    case v1::ClientFrame::kKeep:
      run(frame.keep());
      break;
    case v1::ClientFrame::kForget:
      run(frame.forget());
      break;
    case v1::ClientFrame::kReadBackup:
      run(frame.read_backup());
      break;
    case v1::ClientFrame::kGoodbye:
      context_.transport().mark_close_orderly();
      context_.transport().close();
      break;
    case v1::ClientFrame::kHeartbeat:
      break;
    case v1::ClientFrame::KIND_NOT_SET:
      return Error{ErrorCode::kSyntax, "this broker does not know that kind of frame"};
  }
  return std::nullopt;
}

Refusal Session::greet(const v1::Hello& hello) {
  if (hello.version() != wire::kVersion) {
    return Error{ErrorCode::kWrongProtocol, fmt::format("this broker speaks {}", wire::kVersion)};
  }
  if (auto refusal = context_.transport().set_name(hello.name())) return refusal;
  hello_deadline_.reset();
  window_ = hello.window() == 0 ? INT64_MAX / 2 : hello.window();
  heartbeat_ms_ = hello.heartbeat_ms();
  if (!hello.user().empty() || !hello.password().empty()) {
    context_.login().log_in(hello.user(), hello.password());
  } else if (context_.login().user() == nullptr) {
    return context_.login().connection_limit_refusal().value_or(
        Error{ErrorCode::kDenied, "this broker needs a user and a password"});
  } else {
    on_login(std::nullopt);
  }
  return std::nullopt;
}

void Session::on_login(const Refusal& refusal) {
  if (refusal) {
    context_.transport().close(*refusal);
    return;
  }
  credit_ = kLeastCredit;
  v1::ServerFrame frame;
  v1::Welcome& welcome = *frame.mutable_welcome();
  if (heartbeat_ms_ != 0) {
    const core::Duration interval =
        std::clamp(core::Duration(heartbeat_ms_), kFastestHeartbeat, kSlowestHeartbeat);
    welcome.set_heartbeat_ms(static_cast<std::uint32_t>(interval.count()));
    const auto beat = [this] {
      v1::ServerFrame heartbeat;
      heartbeat.mutable_heartbeat();
      write(heartbeat);
    };
    heartbeat_ =
        std::make_unique<net::Heartbeat>(context_.transport().loop(), interval, beat, [this] {
          if (context_.flow().is_input_suspended() || suspended_) {
            heartbeat_->heard();
          } else if (context_.transport().is_open()) {
            context_.transport().cut_off(
                {ErrorCode::kTimeout, "nothing was heard for three heartbeats"});
          }
        });
  }
  welcome.set_version(std::string(wire::kVersion));
  welcome.set_release(HOLLER_VERSION);
  welcome.set_credit(kLeastCredit);
  v1::Limits& limits = *welcome.mutable_limits();
  limits.set_max_payload(static_cast<std::uint32_t>(context_.broker().limits.max_payload));
  limits.set_max_frame(static_cast<std::uint32_t>(max_frame()));
  limits.set_max_values(wire::kMaxValues);
  limits.set_max_headers(core::kMaxHeadersSize);
  limits.set_max_subscriptions(
      static_cast<std::uint32_t>(context_.broker().limits.max_subscriptions));
  write(frame);
}

// Credit is how far a publisher can go once it is told to pause, so many publishers get less each.
void Session::grant_credit() {
  if (!has_published_ || context_.flow().is_paused()) return;
  const std::size_t fair = context_.broker().limits.backlog_share() / 8 /
                           context_.broker().threads / commons_->publishers;
  const auto full = static_cast<std::int64_t>(std::clamp(fair, kLeastCredit, kMostCredit));
  if (credit_ > full / 4 * 3) return;
  v1::ServerFrame frame;
  frame.mutable_credit()->set_bytes(static_cast<std::uint32_t>(full - credit_));
  credit_ = full;
  write(frame);
}

std::size_t Session::on_messages(core::Delivery& delivery, core::Tag tag) {
  const core::Block& batches = delivery.encoded(encode_batches);
  const DeliveryHead head(tag, batches.size());
  send_within_window(head.bytes(), batches);
  return head.bytes().size() + batches.size();
}

void Session::send_within_window(std::string_view head, const core::Block& body) {
  if (window_ > 0) {
    window_ -= static_cast<std::int64_t>(head.size() + body.size());
    context_.transport().output().send(head, body);
    if (heartbeat_) heartbeat_->spoke();
  } else {
    withheld_.push(head, body, context_.transport().loop().blocks());
    context_.flow().set_withheld_output(withheld_.size());
  }
}

std::size_t Session::write_within_window(const v1::ServerFrame& frame) {
  std::string bytes;
  wire::append_frame(frame, bytes);
  send_within_window(bytes, context_.transport().loop().blocks().take(0));
  return bytes.size();
}

void Session::open_window(std::int64_t bytes) {
  window_ = std::min(window_ + bytes, INT64_MAX / 2);
  while (window_ > 0 && !withheld_.empty()) {
    window_ -= static_cast<std::int64_t>(context_.transport().output().send_from(withheld_));
  }
  context_.flow().set_withheld_output(withheld_.size());
}

void Session::on_closing(bool discard_backlog) {
  if (discard_backlog) withheld_ = {};
  open_window(INT64_MAX / 2);
}

void Session::on_closed() {
  std::exchange(splitter_, {});  // An assignment would keep its buffer.
  suspended_.reset();
  tallies_.clear();
}

void Session::write_final_error(const Error& error) {
  v1::ServerFrame frame;
  set_error(*frame.mutable_goodbye(), error);
  write(frame);
}

void Session::on_end_of_input() {
  if (suspended_) return;
  if (splitter_.is_mid_frame()) {
    context_.transport().close(
        {ErrorCode::kSyntax, "the last frame was cut short, so it was not run"});
  } else {
    context_.transport().close();
  }
}

void Session::answer(std::uint64_t id, const Refusal& refusal) {
  v1::ServerFrame response;
  response.mutable_result()->set_id(id);
  if (refusal) set_error(*response.mutable_result()->mutable_error(), *refusal);
  write(response);
}

std::size_t Session::write(const v1::ServerFrame& frame) {
  std::string bytes;
  wire::append_frame(frame, bytes);
  context_.transport().send(bytes);
  if (heartbeat_) heartbeat_->spoke();
  return bytes.size();
}

session::Protocol protocol() {
  return {.name = "frames",
          .port_key = "frame_port",
          .default_port_offset = 1,
          .pacing = session::Pacing::kByCredit,
          .make_session = [](session::SessionContext& context) {
            thread_local Commons commons;
            return std::make_unique<Session>(context, commons);
          }};
}

}  // namespace holler::frame
