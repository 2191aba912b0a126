#include "broker/protocols/frame/handshake.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/protocols/frame/publish_credit.h"

namespace holler::frame {

using core::Error;
using core::ErrorCode;

constexpr core::Duration kHelloDeadline = std::chrono::seconds(5);
constexpr core::Duration kFastestHeartbeat{50};
constexpr core::Duration kSlowestHeartbeat = std::chrono::hours(1);

Handshake::Handshake(session::SessionContext& context, FrameWriter& writer)
    : context_(context),
      writer_(writer),
      hello_deadline_(
          std::make_unique<net::Timer>(context.transport().loop(), [this] { refuse_protocol(); })) {
  hello_deadline_->start(kHelloDeadline);
}

void Handshake::check_protocol(std::string_view input) {
  if (awaits_hello() && sniffer_.check(input) == wire::HelloSniffer::Result::kOther) {
    refuse_protocol();
  }
}

// In text, since the client is most likely a person with telnet.
void Handshake::refuse_protocol() {
  const auto lines = context_.broker().port_of("lines");
  context_.transport().send(fmt::format("-ERR {} this port takes Protocol Buffers frames{}\r\n",
                                        core::name(ErrorCode::kWrongProtocol),
                                        lines ? fmt::format("; telnet to port {}", *lines) : ""));
  context_.transport().close();
}

core::Refusal Handshake::run(const v1::Hello& hello, session::Session& session) {
  if (hello.version() != wire::kVersion) {
    return Error{ErrorCode::kWrongProtocol, fmt::format("this broker speaks {}", wire::kVersion)};
  }
  if (auto refusal = context_.transport().set_name(hello.name())) return refusal;
  hello_deadline_.reset();
  writer_.open_window(hello.window() == 0 ? DeliveryWindow::kUnlimited : hello.window());
  heartbeat_ms_ = hello.heartbeat_ms();
  session::Login& login = context_.login();
  if (!hello.user().empty() || !hello.password().empty()) {
    login.log_in(hello.user(), hello.password());
  } else if (login.user() == nullptr) {
    return login.connection_limit_refusal().value_or(
        Error{ErrorCode::kDenied, "this broker needs a user and a password"});
  } else {
    session.on_login(std::nullopt);
  }
  return std::nullopt;
}

void Handshake::finish(std::function<void()> on_heartbeat_timeout) {
  v1::ServerFrame frame;
  v1::Welcome& welcome = *frame.mutable_welcome();
  if (heartbeat_ms_ != 0) {
    const core::Duration interval =
        std::clamp(core::Duration(heartbeat_ms_), kFastestHeartbeat, kSlowestHeartbeat);
    welcome.set_heartbeat_ms(static_cast<std::uint32_t>(interval.count()));
    writer_.start_heartbeat(interval, std::move(on_heartbeat_timeout));
  }
  welcome.set_version(std::string(wire::kVersion));
  welcome.set_release(HOLLER_VERSION);
  welcome.set_credit(PublishCredit::kMinimum);
  const core::Limits& configured = context_.broker().limits;
  v1::Limits& limits = *welcome.mutable_limits();
  limits.set_max_payload(static_cast<std::uint32_t>(configured.max_payload));
  limits.set_max_frame(static_cast<std::uint32_t>(writer_.max_frame()));
  limits.set_max_values(wire::kMaxValues);
  limits.set_max_headers(core::kMaxHeadersSize);
  limits.set_max_subscriptions(static_cast<std::uint32_t>(configured.max_subscriptions));
  writer_.write(frame);
}

}  // namespace holler::frame
