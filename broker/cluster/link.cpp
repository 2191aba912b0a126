#include "broker/cluster/link.h"

#include <fmt/format.h>

#include "broker/core/text/text.h"

namespace holler::cluster {

std::optional<Position> Position::parse(std::string_view id) {
  const auto epoch = core::parse_number(core::take_until(id, '-'));
  const auto index = core::parse_number(id);
  return epoch && index ? std::optional(Position{*epoch, *index}) : std::nullopt;
}

std::string Position::id() const { return fmt::format("{}-{}", epoch, index); }

Link::Link(net::Loop& loop, const Setup& setup, std::function<void(Value&)> on_value)
    : setup_(setup),
      on_value_(std::move(on_value)),
      reader_(setup.largest_text),
      dialer_(
          loop, setup.plan,
          [this, &loop](net::Stream stream) {
            if (aborted_) return;
            net::Connection::Handler& handler = *this;
            connection_.emplace(loop, std::move(stream), handler).send(std::exchange(unsent_, {}));
            connection_->set_paused(paused_);
          },
          [this](const std::string& reason) { fail(reason); }) {
  const Server& server = setup.plan.server;
  if (!server.user.empty()) {
    ask({"AUTH", server.user, server.password});
  } else if (!server.password.empty()) {
    ask({"AUTH", server.password});
  }
  if (server.database != 0) ask({"SELECT", std::to_string(server.database)});
  greetings_ = unanswered_;
}

void Link::ask(std::initializer_list<std::string_view> command) {
  ++unanswered_;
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

void Link::send(std::string_view bytes) {
  if (connection_) {
    connection_->send(bytes);
  } else {
    unsent_ += bytes;
  }
}

std::size_t Link::on_input(std::string_view bytes) {
  silent_ticks_ = 0;
  has_heard_ |= !bytes.empty();
  for (std::string_view rest = bytes; !rest.empty() && !aborted_;) {
    if (auto value = reader_.next(rest)) take(*value);
    if (reader_.failed()) fail("what answers there is not Valkey or Redis");
  }
  return bytes.size();
}

void Link::take(Value& value) {
  if (unanswered_ == 0 && value.kind != Value::Kind::kError) {
    fail("it answered what was not asked");
    return;
  }
  if (value.kind == Value::Kind::kError) {
    // The rest of an error may repeat the command, and so the password.
    std::string_view text = value.text;
    fail(greetings_ > 0 ? fmt::format("it refused the login or the database in the URL, with {}",
                                      core::quote(core::take_until(text, ' ')))
                        : "it answered " + core::quote(text));
    return;
  }
  if (value.still_open == 0) --unanswered_;
  if (greetings_ == 0) {
    on_value_(value);
  } else if (value.still_open == 0) {
    --greetings_;
  }
}

void Link::on_input_end() {
  const std::string closed = "it closed the connection";
  if (has_heard_) {
    fail(closed);
  } else if (setup_.plan.server.secure) {
    fail(dialer_.certificate_failure().value_or(closed));
  } else {
    fail(closed + " at once; if that port has TLS, write valkeys://");
  }
}

// A large entry may take longer than the timeout to send.
void Link::on_written() {
  if (connection_ && connection_->backlog() > 0) silent_ticks_ = 0;
}

void Link::set_paused(bool paused) {
  if (std::exchange(paused_, paused) != paused && connection_) connection_->set_paused(paused);
}

void Link::tick() {
  silent_ticks_ = connection_ && unanswered_ > 0 && !paused_ ? silent_ticks_ + 1 : 0;
  if (silent_ticks_ > kTicksPerTimeout) {
    fail("it did not answer within " + core::format_duration(setup_.plan.timeout));
  }
}

void Link::fail(const std::string& reason) {
  if (aborted_) return;
  abort();
  setup_.on_failure(reason);
}

void Link::abort() {
  if (!std::exchange(aborted_, true) && connection_) connection_->abort();
}

}  // namespace holler::cluster
