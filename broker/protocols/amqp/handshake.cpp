#include <fmt/format.h>

#include "broker/core/text/text.h"
#include "broker/protocols/amqp/credentials.h"
#include "broker/protocols/amqp/session.h"
#include "broker/protocols/amqp/table.h"

namespace holler::amqp {
namespace {

constexpr std::uint16_t kHeartbeatSeconds = 60;

std::string server_properties() {
  TableWriter capabilities;
  for (const char* name : {"publisher_confirms", "exchange_exchange_bindings", "basic.nack",
                           "consumer_cancel_notify", "connection.blocked",
                           "authentication_failure_close", "per_consumer_qos", "direct_reply_to"}) {
    capabilities.flag(name, true);
  }
  return TableWriter()
      .table("capabilities", capabilities.bytes())
      .text("product", "Holler")
      .text("version", HOLLER_VERSION)
      .text("platform", "C++")
      .bytes();
}

// It quotes nothing, as the first line of another protocol may hold a password.
std::string_view why_not_amqp(std::string_view opening) {
  if (opening.starts_with("AMQP")) return "it asked for a version of AMQP other than 0-9-1";
  if (opening.starts_with("\x16\x03"))
    return "it began a TLS handshake, and the AMQP port has no TLS";
  return "what it sent to the AMQP port is not AMQP";
}

}  // namespace

void Session::take_protocol_header(std::string_view& input) {
  const std::string_view part = input.substr(0, kProtocolHeader.size() - header_bytes_);
  if (!kProtocolHeader.substr(header_bytes_).starts_with(part)) {
    context_.transport().log_refusal(why_not_amqp(input));
    context_.transport().send(kProtocolHeader);
    stage_ = Stage::kEnded;
    context_.transport().close();
    return;
  }
  input.remove_prefix(part.size());
  header_bytes_ = static_cast<std::uint8_t>(header_bytes_ + part.size());
  if (header_bytes_ < kProtocolHeader.size()) return;
  stage_ = Stage::kStartOk;
  write(0, ConnectionStart{0, 9, server_properties(), mechanisms(), "en_US"});
}

std::string_view Session::mechanisms() const {
  return has_certified_user() ? "PLAIN AMQPLAIN EXTERNAL" : "PLAIN AMQPLAIN";
}

Failure Session::run_on_connection(MethodId id, std::string_view arguments) {
  const auto run_as = [&](auto method) -> Failure {
    return decode(arguments, method) ? run(method) : malformed();
  };
  if (stage_ == Stage::kStartOk && id == ConnectionStartOk::kId) return run_as(ConnectionStartOk());
  if (stage_ == Stage::kTuneOk && id == ConnectionTuneOk::kId) return run_as(ConnectionTuneOk());
  if (stage_ == Stage::kOpen && id == ConnectionOpen::kId) return run_as(ConnectionOpen());
  if (stage_ == Stage::kRunning && id == ConnectionUpdateSecret::kId) {
    return run_as(ConnectionUpdateSecret());
  }
  if (id == ConnectionClose::kId) {
    begin_to_leave();
    return std::nullopt;
  }
  // A client may say that it is blocked too, which asks nothing of the broker.
  if (id == ConnectionBlocked::kId || id == ConnectionUnblocked::kId) return std::nullopt;
  if (id >> 16U != ConnectionClose::kId >> 16U) {
    return Fault{Code::kChannelError, "channel 0 takes only the methods of the connection"};
  }
  return Fault{Code::kCommandInvalid, "that method is unknown, or out of its turn"};
}

Failure Session::run(const ConnectionStartOk& method) {
  const std::string_view capabilities =
      find_field(method.client_properties, "capabilities").table();
  hears_cancel_ = find_field(capabilities, "consumer_cancel_notify").is_true();
  hears_blocked_ = find_field(capabilities, "connection.blocked").is_true();
  const auto product = find_field(method.client_properties, "product").text();
  // Celery's library expects the standard's basic.qos of any broker that is not named RabbitMQ.
  changes_running_prefetch_ = product == "py-amqp";
  // The name is only for listings, so one that cannot be shown is no reason to refuse the client.
  const auto name = find_field(method.client_properties, "connection_name").text();
  if (!name || context_.transport().set_name(*name))
    context_.transport().set_name(product.value_or(""));

  stage_ = Stage::kLogin;
  if (method.mechanism == "EXTERNAL" && has_certified_user()) {
    on_login(std::nullopt);
    return std::nullopt;
  }
  if (method.mechanism != "PLAIN" && method.mechanism != "AMQPLAIN") {
    return Fault{Code::kCommandInvalid,
                 fmt::format("unknown authentication mechanism {}; there are {}",
                             core::quote(method.mechanism), mechanisms())};
  }
  const std::optional<Credentials> credentials =
      method.mechanism == "PLAIN" ? read_plain(method.response) : read_amqplain(method.response);
  if (!credentials) {
    return Fault{Code::kSyntaxError, "AMQPLAIN takes a table with the strings LOGIN and PASSWORD"};
  }
  const auto [login, password] = *credentials;
  login_ = login.substr(0, kMaxShortString);
  if (login.empty() && password.empty() && context_.login().user() != nullptr) {
    on_login(std::nullopt);
  } else {
    context_.login().log_in(login, password);
  }
  return std::nullopt;
}

void Session::on_login(const core::Refusal& refusal) {
  if (stage_ != Stage::kLogin) return;
  if (refusal) {
    end({refusal->code == core::ErrorCode::kLimit ? Code::kNotAllowed : Code::kAccessRefused,
         "Login was refused: " + refusal->text});
    return;
  }
  stage_ = Stage::kTuneOk;
  write(0, ConnectionTune{kChannelMax, kFrameMax, kHeartbeatSeconds});
}

Failure Session::run(const ConnectionTuneOk& method) {
  // 0 leaves the choice to the broker.
  const std::uint32_t frame_max = method.frame_max == 0 ? kFrameMax : method.frame_max;
  if (frame_max < kSmallestFrameMax || frame_max > kFrameMax || method.channel_max > kChannelMax) {
    return Fault{Code::kNotAllowed,
                 fmt::format("frame_max is from {} to {}, and channel_max up to {}",
                             kSmallestFrameMax, kFrameMax, kChannelMax)};
  }
  frame_max_ = frame_max;
  if (method.channel_max != 0) channel_max_ = method.channel_max;
  stage_ = Stage::kOpen;
  if (method.heartbeat == 0) return std::nullopt;
  const auto beat = [this] { write_heartbeat(); };
  heartbeat_ = std::make_unique<net::Heartbeat>(
      context_.transport().loop(), std::chrono::seconds(method.heartbeat), beat, [=, this] {
        if (context_.flow().is_input_suspended() || !takes_frames()) {
          heartbeat_->heard();
          beat();
        } else if (context_.transport().is_open()) {
          context_.transport().cut_off(
              {core::ErrorCode::kTimeout, "nothing was heard for three heartbeats"});
        }
      });
  return std::nullopt;
}

Failure Session::run(const ConnectionOpen& method) {
  if (method.virtual_host != "/") {
    return Fault{Code::kNotAllowed, fmt::format("vhost {} not found; Holler has only '/'",
                                                core::quote(method.virtual_host))};
  }
  handshake_deadline_.reset();
  stage_ = Stage::kRunning;
  write(0, ConnectionOpenOk());
  return std::nullopt;
}

// It is for tokens that expire. A password does not, so as in RabbitMQ the login stays as it is.
Failure Session::run(const ConnectionUpdateSecret& /*method*/) {
  write(0, ConnectionUpdateSecretOk());
  return std::nullopt;
}

}  // namespace holler::amqp
