#include "broker/protocols/amqp/handshake.h"

#include <fmt/format.h>

#include "broker/core/text/text.h"
#include "broker/protocols/amqp/codec/credentials.h"
#include "broker/protocols/amqp/codec/table.h"

namespace holler::amqp {
namespace {

constexpr std::uint16_t kHeartbeatSeconds = 60;

std::string server_properties() {
  TableWriter capabilities;
  for (const char* name :
       {"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify",
        "connection.blocked", "authentication_failure_close", "per_consumer_qos",
        "consumer_priorities", "direct_reply_to"}) {
    capabilities.flag(name, true);
  }
  return TableWriter()
      .table("capabilities", capabilities.bytes())
      .text("product", "Holler")
      .text("version", HOLLER_VERSION)
      .text("platform", "C++")
      .bytes();
}

// It quotes no input, because the first line of another protocol may hold a password.
std::string_view why_not_amqp(std::string_view opening) {
  if (opening.starts_with("AMQP")) return "it asked for a version of AMQP other than 0-9-1";
  if (opening.starts_with("\x16\x03")) {
    return "it began a TLS handshake, and the AMQP port has no TLS";
  }
  return "what it sent to the AMQP port is not AMQP";
}

}  // namespace

Handshake::Handshake(Connection& connection, std::function<void()> on_timeout)
    : connection_(connection), deadline_(session_.transport().loop(), std::move(on_timeout)) {
  deadline_.start(session_.broker().login_timeout);
}

void Handshake::take_protocol_header(std::string_view& input) {
  const std::string_view part = input.substr(0, kProtocolHeader.size() - header_bytes_);
  if (!kProtocolHeader.substr(header_bytes_).starts_with(part)) {
    session_.transport().log_refusal(why_not_amqp(input));
    session_.transport().send(kProtocolHeader);
    connection_.stage = Stage::kClosed;
    session_.transport().close();
    return;
  }
  input.remove_prefix(part.size());
  header_bytes_ += part.size();
  if (header_bytes_ < kProtocolHeader.size()) return;
  connection_.stage = Stage::kStartOk;
  connection_.writer.send(0, ConnectionStart{0, 9, server_properties(), mechanisms(), "en_US"});
}

bool Handshake::has_certified_user() const {
  return session_.login().user() != nullptr && !session_.login().user()->name.empty();
}

std::string_view Handshake::mechanisms() const {
  return has_certified_user() ? "PLAIN AMQPLAIN EXTERNAL" : "PLAIN AMQPLAIN";
}

bool Handshake::run_expected(MethodId id, std::string_view arguments, Failure& failure) {
  const Stage stage = connection_.stage;
  return (stage == Stage::kStartOk && dispatch<ConnectionStartOk>(*this, id, arguments, failure)) ||
         (stage == Stage::kTuneOk && dispatch<ConnectionTuneOk>(*this, id, arguments, failure)) ||
         (stage == Stage::kOpen && dispatch<ConnectionOpen>(*this, id, arguments, failure));
}

Failure Handshake::run(const ConnectionStartOk& method) {
  const std::string_view capabilities =
      find_field(method.client_properties, "capabilities").table();
  connection_.supports_cancel = find_field(capabilities, "consumer_cancel_notify").is_true();
  if (find_field(capabilities, "connection.blocked").is_true()) {
    connection_.blocking.enable_notifications();
  }
  const auto product = find_field(method.client_properties, "product").text();
  // Celery's library expects the standard's basic.qos of any broker that is not named RabbitMQ.
  connection_.qos_changes_running_consumers = product == "py-amqp";
  // The name is only for listings, so an invalid one is no reason to refuse the client.
  const auto name = find_field(method.client_properties, "connection_name").text();
  if (!name || session_.transport().set_name(*name)) {
    session_.transport().set_name(product.value_or(""));
  }

  connection_.stage = Stage::kLogin;
  if (method.mechanism == "EXTERNAL" && has_certified_user()) return on_login(std::nullopt);
  if (method.mechanism != "PLAIN" && method.mechanism != "AMQPLAIN") {
    return Error{kCommandInvalid, fmt::format("unknown authentication mechanism {}; there are {}",
                                              core::quote(method.mechanism), mechanisms())};
  }
  const std::optional<Credentials> credentials =
      method.mechanism == "PLAIN" ? read_plain(method.response) : read_amqplain(method.response);
  if (!credentials) {
    return Error{kSyntaxError, "AMQPLAIN takes a table with the strings LOGIN and PASSWORD"};
  }
  const auto [login, password] = *credentials;
  connection_.login = login.substr(0, kMaxShortString);
  if (login.empty() && password.empty() && session_.login().user() != nullptr) {
    return on_login(std::nullopt);
  }
  deadline_.stop();  // The wait for its password to be checked is not the client's doing.
  session_.login().log_in(login, password);
  return std::nullopt;
}

Failure Handshake::on_login(const core::Refusal& refusal) {
  if (refusal) {
    return Error{refusal->code == core::ErrorCode::kLimit ? kNotAllowed : kAccessRefused,
                 "Login was refused: " + refusal->text};
  }
  deadline_.start_if_idle(session_.broker().login_timeout);
  connection_.stage = Stage::kTuneOk;
  connection_.writer.send(0, ConnectionTune{kChannelMax, kFrameMax, kHeartbeatSeconds});
  return std::nullopt;
}

Failure Handshake::run(const ConnectionTuneOk& method) {
  // 0 leaves the choice to the broker.
  const std::uint32_t frame_max = method.frame_max == 0 ? kFrameMax : method.frame_max;
  if (frame_max < kSmallestFrameMax || frame_max > kFrameMax || method.channel_max > kChannelMax) {
    return Error{kNotAllowed, fmt::format("frame_max is from {} to {}, and channel_max up to {}",
                                          kSmallestFrameMax, kFrameMax, kChannelMax)};
  }
  connection_.writer.set_frame_max(frame_max);
  if (method.channel_max != 0) connection_.channel_max = method.channel_max;
  connection_.stage = Stage::kOpen;
  heartbeat_interval_ = std::chrono::seconds(method.heartbeat);
  return std::nullopt;
}

Failure Handshake::run(const ConnectionOpen& method) {
  if (const core::Refusal refusal = session_.login().choose_namespace(method.virtual_host)) {
    return Error{kNotAllowed, fmt::format("access to vhost {} refused: {}",
                                          core::quote(method.virtual_host), refusal->text)};
  }
  connection_.stage = Stage::kRunning;
  connection_.writer.send(0, ConnectionOpenOk());
  return std::nullopt;
}

}  // namespace holler::amqp
