#include "broker/cluster/valkey/connection.h"

#include <fmt/format.h>

#include "broker/core/text/text.h"

namespace holler::cluster {

std::optional<StreamId> StreamId::parse(std::string_view id) {
  const auto epoch = core::parse_number(core::take_until(id, '-'));
  const auto index = core::parse_number(id);
  return epoch && index ? std::optional(StreamId{*epoch, *index}) : std::nullopt;
}

std::string StreamId::text() const { return fmt::format("{}-{}", epoch, index); }

ValkeyConnection::ValkeyConnection(net::Loop& loop, const Setup& setup,
                                   std::function<void(RespValue&)> on_value)
    : setup_(setup),
      on_value_(std::move(on_value)),
      reader_(setup.max_string_size),
      connector_(
          loop, setup.target,
          [this, &loop](net::Stream stream) {
            if (aborted_) return;
            net::Connection::Handler& handler = *this;
            connection_.emplace(loop, std::move(stream), handler).send(std::exchange(unsent_, {}));
            connection_->set_paused(paused_);
          },
          [this](const std::string& reason) { fail(reason); }) {
  const ValkeyEndpoint& server = setup.target.server;
  if (!server.user.empty()) {
    send_command({"AUTH", server.user, server.password});
  } else if (!server.password.empty()) {
    send_command({"AUTH", server.password});
  }
  if (server.database != 0) send_command({"SELECT", std::to_string(server.database)});
  login_replies_ = pending_replies_;
}

void ValkeyConnection::send_command(std::initializer_list<std::string_view> command) {
  ++pending_replies_;
  std::string text = fmt::format("*{}\r\n", command.size());
  for (const std::string_view word : command) {
    text += fmt::format("${}\r\n", word.size());
    if (word.size() < 4 * core::kKiB) {
      text += word;
    } else {
      send(std::exchange(text, {}));
      send(word);
    }
    text += "\r\n";
  }
  send(text);
}

void ValkeyConnection::send(std::string_view bytes) {
  if (connection_) {
    connection_->send(bytes);
  } else {
    unsent_ += bytes;
  }
}

std::size_t ValkeyConnection::on_input(std::string_view bytes) {
  silent_ticks_ = 0;
  has_received_ |= !bytes.empty();
  for (std::string_view rest = bytes; !rest.empty() && !aborted_;) {
    if (auto value = reader_.next(rest)) on_value(*value);
    if (reader_.failed()) fail("what answers there is not Valkey or Redis");
  }
  return bytes.size();
}

void ValkeyConnection::on_value(RespValue& value) {
  if (pending_replies_ == 0 && value.kind != RespValue::Kind::kError) {
    fail("it answered what was not asked");
    return;
  }
  if (value.kind == RespValue::Kind::kError) {
    // The rest of an error may repeat the command, and so the password.
    std::string_view text = value.text;
    fail(login_replies_ > 0
             ? fmt::format("it refused the login or the database in the URL, with {}",
                           core::quote(core::take_until(text, ' ')))
             : "it answered " + core::quote(text));
    return;
  }
  if (value.still_open == 0) --pending_replies_;
  if (login_replies_ == 0) {
    on_value_(value);
  } else if (value.still_open == 0) {
    --login_replies_;
  }
}

void ValkeyConnection::on_input_end() {
  const std::string closed = "it closed the connection";
  if (has_received_) {
    fail(closed);
  } else if (setup_.target.server.secure) {
    fail(connector_.certificate_failure().value_or(closed));
  } else {
    fail(closed + " at once; if that port has TLS, write valkeys://");
  }
}

// A large entry may take longer than the timeout to send.
void ValkeyConnection::on_written() {
  if (connection_ && connection_->backlog() > 0) silent_ticks_ = 0;
}

void ValkeyConnection::set_paused(bool paused) {
  if (std::exchange(paused_, paused) != paused && connection_) connection_->set_paused(paused);
}

void ValkeyConnection::tick() {
  silent_ticks_ = connection_ && pending_replies_ > 0 && !paused_ ? silent_ticks_ + 1 : 0;
  if (silent_ticks_ > kTicksPerTimeout) {
    fail("it did not answer within " + core::format_duration(setup_.target.timeout));
  }
}

void ValkeyConnection::fail(const std::string& reason) {
  if (aborted_) return;
  abort();
  setup_.on_failure(reason);
}

void ValkeyConnection::abort() {
  if (!std::exchange(aborted_, true) && connection_) connection_->abort();
}

}  // namespace holler::cluster
