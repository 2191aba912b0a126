#include "broker/protocols/frame/session.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace holler::frame {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr std::size_t kFrameWork = 2 * core::kKiB;
constexpr std::size_t kLargestReusedFrame = 128 * core::kKiB;

constexpr core::Duration kHelloDeadline = std::chrono::seconds(5);
constexpr core::Duration kFastestHeartbeat{50};
constexpr core::Duration kWaitingHeartbeat = std::chrono::seconds(1);
constexpr core::Duration kSlowestHeartbeat = std::chrono::hours(1);

}  // namespace

Session::Session(session::SessionContext& context)
    : context_(context), thread_([] {
        thread_local auto state = std::make_shared<ThreadState>();
        return state;
      }()) {
  hello_deadline_ =
      std::make_unique<net::Timer>(context.transport().loop(), [this] { refuse_protocol(); });
  hello_deadline_->start(kHelloDeadline);
}

std::size_t Session::on_input(std::string_view input) {
  const std::size_t offered = input.size();
  session::FlowControl& flow = context_.flow();
  if (awaits_hello() && sniffer_.check(input) == wire::HelloSniffer::Result::kOther) {
    refuse_protocol();
  }
  if (writer_.heartbeat() && (suspended_ || !input.empty())) writer_.heartbeat()->on_received();
  if (suspended_) continue_suspended();
  bool saw_frame = false;
  while (!input.empty() && flow.may_continue() && !suspended_) {
    const auto event =
        splitter_.next(input, awaits_hello() ? wire::kMaxHello : writer_.max_frame());
    if (event.kind == wire::Splitter::Kind::kNeedMore) break;
    saw_frame = true;
    if (const Refusal refusal = parse_and_run(event)) context_.transport().close(*refusal);
  }
  if (suspended_ && !must_wait(suspended_->frame)) flow.resume_later();
  splitter_.release();
  flow.set_unfinished_input(suspended_ ? suspended_->memory : splitter_.unfinished_size(),
                            saw_frame);
  grant_credit();
  return offered - input.size();
}

// In text, since the client is most likely a person with telnet.
void Session::refuse_protocol() {
  const auto lines = context_.broker().port_of("lines");
  context_.transport().send(fmt::format("-ERR {} this port takes Protocol Buffers frames{}\r\n",
                                        core::name(ErrorCode::kWrongProtocol),
                                        lines ? fmt::format("; telnet to port {}", *lines) : ""));
  context_.transport().close();
}

Refusal Session::parse_and_run(const wire::Splitter::Event& event) {
  if (event.kind == wire::Splitter::Kind::kTooLong || wire::has_too_many_values(event.body)) {
    return Error{ErrorCode::kTooLong,
                 fmt::format("a frame may have {} bytes and {} values, and a Hello {} bytes",
                             writer_.max_frame(), wire::kMaxValues, wire::kMaxHello)};
  }
  context_.flow().spend(kFrameWork);
  v1::ClientFrame& frame = thread_->frame;
  Refusal refusal;
  if (!wire::parse(event.body, frame)) {
    refusal = {ErrorCode::kSyntax, "that is no ClientFrame, or a batch's sizes do not add up"};
  } else if (frame.has_hello() != awaits_hello()) {
    refusal = {ErrorCode::kSyntax, "Hello comes first, and once"};
  } else if ((frame.has_publish() || frame.has_request()) && !credit_.spend(event.wire_size)) {
    refusal = {ErrorCode::kLimit, "publish only while your credit is above 0"};
  } else {
    refusal = run(frame);
  }

  // Each string in a reused frame keeps the largest capacity that it ever had.
  thread_->bytes_since_clear += event.wire_size;
  if (event.wire_size > kLargestReusedFrame || thread_->bytes_since_clear > 4 * core::kMiB) {
    frame.Clear();
    thread_->bytes_since_clear = 0;
  }
  return refusal;
}

Refusal Session::run(v1::ClientFrame& frame) {
  if (must_wait(frame)) {
    suspend(frame, /*has_begun=*/false);
    return std::nullopt;
  }
  switch (frame.kind_case()) {
    case v1::ClientFrame::kHello:
      return run_hello(frame.hello());
    case v1::ClientFrame::kPublish:
    case v1::ClientFrame::kSettle:
      if (!batches_.run(frame)) suspend(frame, /*has_begun=*/true);
      break;
    case v1::ClientFrame::kRequest:
      run_request(frame.request());
      break;
    case v1::ClientFrame::kWindow:
      writer_.open_window(frame.window().bytes());
      break;
    case v1::ClientFrame::kSubscribe:
      subscriptions_.subscribe(frame.subscribe());
      break;
    case v1::ClientFrame::kConsume:
      subscriptions_.consume(frame.consume());
      break;
    case v1::ClientFrame::kUnsubscribe:
      subscriptions_.unsubscribe(frame.unsubscribe());
      break;
    case v1::ClientFrame::kListTopics:
      writer_.write(result_frame(frame.list_topics().id(),
                                 context_.admin().list_topics(frame.list_topics().filter()),
                                 writer_.max_frame()));
      break;
    case v1::ClientFrame::kGetStats:
      writer_.write(frame.get_stats().cluster()
                        ? result_frame(frame.get_stats().id(), context_.admin().list_brokers())
                        : result_frame(frame.get_stats().id(), context_.admin().statistics()));
      break;
    case v1::ClientFrame::kSwitchover:
      run_switchover(frame.switchover());
      break;
    case v1::ClientFrame::kRenewToken:
      renew_token(frame.renew_token());
      break;
    case v1::ClientFrame::kSetNick:
      set_nick(frame.set_nick());
      break;
    case v1::ClientFrame::kListPresence:
      list_presence(frame.list_presence());
      break;
    case v1::ClientFrame::kGoodbye:
      context_.transport().mark_close_orderly();
      context_.transport().close();
      break;
    case v1::ClientFrame::kHeartbeat:
      break;
    default:
      auto request = to_storage_request(frame);
      if (!request) {
        return Error{ErrorCode::kSyntax, "this broker does not know that kind of frame"};
      }
      submit(std::move(*request));
  }
  return std::nullopt;
}

// Unless the Hello is refused, this ends in on_login(), at once or later.
Refusal Session::run_hello(const v1::Hello& hello) {
  if (hello.version() != wire::kVersion) {
    return Error{ErrorCode::kWrongProtocol, fmt::format("this broker speaks {}", wire::kVersion)};
  }
  if (auto refusal = context_.transport().set_name(hello.name())) return refusal;
  hello_deadline_.reset();
  writer_.open_window(hello.window() == 0 ? DeliveryWindow::kUnlimited : hello.window());
  heartbeat_ms_ = hello.heartbeat_ms();
  if (!hello.namespace_name().empty())
    wanted_namespace_ = std::make_unique<std::string>(hello.namespace_name());
  session::Login& login = context_.login();
  if (!hello.user().empty() || !hello.password().empty()) {
    if (hello.tell_waiting()) {
      waiting_timer_ =
          std::make_unique<net::Timer>(context_.transport().loop(), [this] { tell_waiting(); });
    }
    login.log_in(hello.user(), hello.password());
    if (waiting_timer_) tell_waiting();
  } else if (login.user() == nullptr) {
    return login.connection_limit_refusal().value_or(
        Error{ErrorCode::kDenied, "this broker needs a user and a password"});
  } else {
    on_login(std::nullopt);
  }
  return std::nullopt;
}

void Session::tell_waiting() {
  waiting_timer_->start(kWaitingHeartbeat);
  v1::ServerFrame frame;
  frame.mutable_heartbeat();
  writer_.write(frame);
}

void Session::on_closing(bool discard_backlog) {
  if (waiting_timer_) waiting_timer_->stop();
  writer_.release_withheld(discard_backlog);
}

void Session::renew_token(const v1::RenewToken& frame) {
  const Refusal refusal = context_.login().renew_token(frame.token());
  v1::ServerFrame result = result_frame(frame.id(), refusal);
  if (const auto left = refusal ? std::nullopt : context_.login().token_time_left()) {
    result.mutable_result()->set_number(static_cast<std::uint64_t>(left->count()));
  }
  writer_.write(result);
}

void Session::on_login(const Refusal& login_refusal) {
  session::Login& login = context_.login();
  waiting_timer_.reset();
  const auto wanted = std::move(wanted_namespace_);
  if (const Refusal refusal =
          login_refusal ? login_refusal : login.choose_namespace(wanted ? *wanted : "")) {
    context_.transport().close(*refusal);
    return;
  }
  v1::ServerFrame frame;
  v1::Welcome& welcome = *frame.mutable_welcome();
  if (heartbeat_ms_ != 0) {
    const core::Duration interval =
        std::clamp(core::Duration(heartbeat_ms_), kFastestHeartbeat, kSlowestHeartbeat);
    welcome.set_heartbeat_ms(static_cast<std::uint32_t>(interval.count()));
    writer_.start_heartbeat(interval, [this] { on_heartbeat_timeout(); });
  }
  welcome.set_version(std::string(wire::kVersion));
  welcome.set_release(HOLLER_VERSION);
  welcome.set_credit(PublishCredit::kMinimum);
  welcome.set_broker(context_.broker().id_in_cluster);
  welcome.set_namespace_name(login.current_namespace().name);
  if (const auto left = login.token_time_left()) {
    welcome.set_token_time_left_ms(static_cast<std::uint64_t>(left->count()));
  }
  const core::Limits& configured = context_.broker().limits;
  v1::Limits& limits = *welcome.mutable_limits();
  limits.set_max_payload(static_cast<std::uint32_t>(configured.max_payload));
  limits.set_max_frame(static_cast<std::uint32_t>(writer_.max_frame()));
  limits.set_max_values(wire::kMaxValues);
  limits.set_max_headers(core::kMaxHeadersSize);
  limits.set_max_subscriptions(static_cast<std::uint32_t>(configured.max_subscriptions));
  if (const auto left = context_.drain_time_left()) {
    welcome.mutable_draining()->set_time_left_ms(static_cast<std::uint64_t>(left->count()));
  }
  writer_.write(frame);
  is_welcomed_ = true;
}

void Session::on_draining() {
  if (!is_welcomed_) return;
  v1::ServerFrame frame;
  frame.mutable_draining()->set_time_left_ms(
      static_cast<std::uint64_t>(context_.drain_time_left()->count()));
  writer_.write(frame);
}

void Session::on_heartbeat_timeout() {
  if (context_.flow().is_input_suspended() || suspended_) {
    writer_.heartbeat()->on_received();  // The broker is not reading, so silence does not count.
  } else if (context_.transport().is_open()) {
    context_.transport().cut_off({ErrorCode::kTimeout, "nothing was heard for three heartbeats"});
  }
}

void Session::set_nick(const v1::SetNick& frame) {
  awaits_chat_ = true;
  context_.chat().take_nick(frame.name(), frame.secret(), [this, frame](const Refusal& refusal) {
    awaits_chat_ = false;
    context_.flow().resume_later();
    if (!refusal && frame.id() == 0) return;
    v1::ServerFrame result = result_frame(frame.id(), refusal);
    v1::SetNick& given = *result.mutable_result()->mutable_nick();
    if (!refusal) {
      given.set_name(std::string(context_.chat().nick()));
      given.set_secret(frame.secret());
    }
    writer_.write(result);
  });
}

void Session::list_presence(const v1::ListPresence& frame) {
  awaits_chat_ = true;
  const auto answer = [this, id = frame.id()](const auto& listing) {
    awaits_chat_ = false;
    context_.flow().resume_later();
    writer_.write(result_frame(id, listing, writer_.max_frame()));
  };
  if (frame.kind() == v1::ListPresence::SUBSCRIBERS) {
    context_.chat().list_subscribers(frame.topic(), answer);
  } else if (frame.kind() == v1::ListPresence::PEOPLE) {
    answer(context_.chat().list_people(frame.topic()));
  } else if (frame.kind() == v1::ListPresence::ROOMS) {
    answer(context_.chat().list_rooms());
  } else {
    answer(session::ChatListing{Error{ErrorCode::kSyntax, "this broker does not know that kind"}});
  }
}

void Session::run_request(const v1::Request& frame) {
  std::string headers;
  Refusal refusal = pack_headers(frame.headers(), headers);
  const core::Duration timeout =
      frame.timeout_ms() == 0 ? core::kDefaultRequestTimeout : core::Duration(frame.timeout_ms());
  if (!refusal) {
    refusal =
        context_.topics().request(frame.id(), frame.topic(), {frame.payload(), headers}, timeout);
  }
  if (refusal) writer_.write_result(frame.id(), refusal);
}

std::size_t Session::on_reply(std::uint64_t request, const core::Message& reply) {
  v1::ServerFrame frame = result_frame(request, std::nullopt);
  v1::Reply& out = *frame.mutable_result()->mutable_reply();
  out.set_payload(std::string(reply.payload));
  out.set_reply(std::string(reply.reply));
  unpack_headers(reply.headers, *out.mutable_headers());
  return writer_.write(frame);
}

void Session::run_switchover(const v1::Switchover& frame) {
  using Side = session::Switchover::Side;
  session::Switchover& switchover = context_.switchover();
  const auto answer = [this, id = frame.id()](const Refusal& refusal) {
    writer_.write_result(id, refusal);
  };
  switch (frame.step()) {
    case v1::Switchover::LEAVE: {
      v1::ServerFrame result = result_frame(
          frame.id(), switchover.begin(Side::kLeaving, frame.token(), frame.other_broker()));
      result.mutable_result()->set_replaying(switchover.is_replaying());
      writer_.write(result);
      break;
    }
    case v1::Switchover::CATCH_UP:
      switchover.catch_up(answer);
      break;
    case v1::Switchover::ARRIVE:
      answer(switchover.begin(Side::kArriving, frame.token(), frame.other_broker()));
      break;
    case v1::Switchover::CUT:
      switchover.cut(answer);
      break;
    case v1::Switchover::CANCEL:
      switchover.cancel();
      answer(std::nullopt);
      break;
    default:
      answer(Error{ErrorCode::kSyntax, "this broker does not know that step"});
  }
}

void Session::submit(StorageRequest request) {
  const std::uint64_t id = request.id;
  if (!request.command) {
    writer_.write_result(id, Error{ErrorCode::kSyntax, "this broker does not know that action"});
    return;
  }
  const bool changes_routes = request.changes_routes;
  if (changes_routes) ++route_changes_;
  context_.storage().submit(std::move(*request.command), [=, this](const engine::Answer& answer) {
    if (changes_routes) --route_changes_;
    // The engine counts a queue's jobs when it is declared or dropped, but the Result does not.
    changes_routes ? writer_.write_result(id, answer.refusal) : writer_.write_result(id, answer);
  });
}

// A connection's frames take effect in order, although some are answered later.
bool Session::must_wait(const v1::ClientFrame& frame) const {
  if (awaits_chat_) return true;
  if (frame.has_publish() || frame.has_request()) return route_changes_ > 0;
  return frame.has_unsubscribe() && subscriptions_.is_pending(frame.unsubscribe().subscription());
}

void Session::suspend(v1::ClientFrame& frame, bool has_begun) {
  // A parsed batch or header takes far more memory than its bytes on the wire.
  constexpr int kBytesPerObject = 200;
  int objects = frame.request().headers_size();
  int numbers = frame.settle().jobs_size();
  for (const v1::Batch& batch : frame.publish().batches()) {
    objects += 1 + batch.headers_size();
    numbers += batch.sizes_size();
  }
  const std::size_t memory =
      frame.ByteSizeLong() + static_cast<std::size_t>(kBytesPerObject * objects + 8 * numbers);
  suspended_ =
      std::make_unique<SuspendedFrame>(SuspendedFrame{std::move(frame), has_begun, memory});
}

void Session::continue_suspended() {
  if (suspended_->has_begun) {
    if (batches_.run(suspended_->frame)) suspended_.reset();
  } else if (!must_wait(suspended_->frame)) {
    const std::unique_ptr<SuspendedFrame> resumed = std::move(suspended_);
    run(resumed->frame);
  }
}

void Session::grant_credit() {
  if (context_.flow().is_paused()) return;
  const session::BrokerInfo& broker = context_.broker();
  if (const auto bytes = credit_.refill(broker.limits.backlog_share() / 8 / broker.threads)) {
    v1::ServerFrame frame;
    frame.mutable_credit()->set_bytes(bytes);
    writer_.write(frame);
  }
}

void Session::on_end_of_input() {
  if (suspended_ || awaits_chat_) return;
  if (splitter_.is_mid_frame()) {
    context_.transport().close(
        {ErrorCode::kSyntax, "the last frame was cut short, so it was not run"});
  } else {
    context_.transport().close();
  }
}

void Session::write_final_error(const Error& error) {
  v1::ServerFrame frame;
  set_error(*frame.mutable_goodbye(), error);
  writer_.write(frame);
}

void Session::on_closed() {
  std::exchange(splitter_, {});  // An assignment would keep its buffer.
  suspended_.reset();
  batches_.clear();
}

}  // namespace holler::frame
