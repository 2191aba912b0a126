#include "broker/protocols/line/session.h"

#include <string>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/protocols/line/encoder.h"
#include "broker/protocols/line/escape.h"
#include "broker/protocols/line/protocol.h"

namespace holler::line {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr std::size_t kCommandWork = 512;

std::optional<engine::PublishOptions> publish_options(const Command& command) {
  if (!command.settings) return std::nullopt;
  const Attributes& settings = *command.settings;
  return engine::PublishOptions{settings.delay.value_or(core::Duration(0)),
                                settings.id.value_or(""), settings.key.value_or(""),
                                settings.priority.value_or(0)};
}

}  // namespace

Session::Session(session::SessionContext& context) : context_(context) {
  if (is_framed()) {
    reader_.set_literal();
    opening_.skip();
  }
}

std::size_t Session::on_input(std::string_view input) {
  const std::size_t offered = input.size();
  if (const auto protocol = opening_.check_bytes(input)) refuse_protocol(*protocol);

  bool saw_line = false;
  for (session::PublishBatch batch(context_.topics());
       !input.empty() && context_.flow().may_continue() && !awaiting_storage_;) {
    if (awaiting_reply_ && !reader_.has_interrupt(input)) break;
    const Reader::Event event = reader_.next(input);
    if (awaiting_reply_ && event.kind != Reader::Kind::kQuit) interrupt_request();
    saw_line |= event.kind == Reader::Kind::kLine;
    handle(event, input, batch);
  }
  check_unfinished_line(saw_line);
  reader_.release();
  return offered - input.size();
}

void Session::handle(const Reader::Event& event, std::string_view& input,
                     session::PublishBatch& batch) {
  context_.flow().spend(kCommandWork);
  switch (event.kind) {
    case Reader::Kind::kNeedMore:
      break;
    case Reader::Kind::kLine:
      is_framed() ? handle_framed_line(event, input, batch) : handle_line(event, input, batch);
      break;
    case Reader::Kind::kTelnetAnswer:
      context_.transport().send(event.text);
      break;
    case Reader::Kind::kQuit:
      // telnet follows Ctrl-C with a question, and hides the goodbye unless that is answered first.
      if (const auto next = reader_.next(input); next.kind == Reader::Kind::kTelnetAnswer) {
        context_.transport().send(next.text);
      }
      if (awaiting_reply_) interrupt_request();
      quit();
      break;
    case Reader::Kind::kRunawayTelnet:
      context_.transport().close(
          {ErrorCode::kTooLong, "a telnet subnegotiation may have 256 bytes"});
      break;
  }
}

void Session::handle_framed_line(Reader::Event line, std::string_view& input,
                                 session::PublishBatch& batch) {
  if (line.text.ends_with(net::Framing::kInnerLineEnd)) {
    line.text.remove_suffix(1);
    if (line.text.ends_with('\r')) line.text.remove_suffix(1);
  }
  if (line.plain || line.text.find(net::Framing::kInnerLineEnd) == std::string_view::npos) {
    handle_line(line, input, batch);
  } else {
    write_error({ErrorCode::kSyntax,
                 R"(a message is one line; for a line end in a payload, use ;escaped and \n)"});
  }
}

void Session::handle_line(const Reader::Event& line, std::string_view& input,
                          session::PublishBatch& batch) {
  if (!opening_.is_past()) {
    if (const auto protocol = opening_.check_line(line.text)) {
      refuse_protocol(*protocol);
      return;
    }
  }
  if (line.text.size() > max_payload() && !LengthGauge().fits(line.text, max_payload())) {
    context_.transport().close(core::payload_too_long(max_payload()));
    return;
  }
  Command command;
  Refusal refusal = parse_command(line.text, command);
  if (context_.login().user() == nullptr && command.verb != Verb::kAuth &&
      command.verb != Verb::kQuit) {
    if (!core::trim_blanks(line.text).empty()) refuse_before_login();
    return;
  }
  if (!refusal) {
    const bool has_payload = command.verb == Verb::kPublish || command.verb == Verb::kChat ||
                             command.verb == Verb::kSay || command.verb == Verb::kRequest;
    if (!has_payload) batch.flush();  // MODE changes how its own messages come back.
    refusal = has_payload ? run_with_payload(command, line, batch) : run(command);
  }
  if (refusal) {
    if (reader_.is_raw() && line.text.ends_with('\r')) {
      refusal->text += " (this line ends in CR, which is data after MODE raw)";
    }
    write_error(*refusal);
  } else if (command.verb == Verb::kPublish && quiet_ && line.in_place && !command.settings &&
             !command.payload.empty()) {
    publish_repeats(line.text.substr(0, line.text.size() - command.payload.size()),
                    command.argument, input, batch);
  }
}

// A stream repeats the `head` of its last PUBLISH, so those lines need no parsing.
void Session::publish_repeats(std::string_view head, std::string_view topic,
                              std::string_view& input, session::PublishBatch& batch) {
  std::string_view rest = input;
  while (context_.flow().may_continue()) {
    const auto payload = reader_.next_starting_with(head, rest);
    if (!payload) break;
    if (batch.try_append_same({.payload = *payload, .known_plain = true})) continue;
    const session::PublishResult receipt =
        batch.append(topic, {.payload = *payload, .known_plain = true});
    receipt.refusal ? context_.transport().close(*receipt.refusal) : confirm(receipt, {});
  }
  input = rest;
}

void Session::check_unfinished_line(bool is_new) {
  if (is_new) gauge_.reset();
  const std::string_view line = reader_.unfinished();
  if (!gauge_.fits(line, max_payload()))
    context_.transport().close(core::payload_too_long(max_payload()));
  context_.flow().set_unfinished_input(line.size(), is_new);
}

void Session::refuse_protocol(std::string_view name) {
  const auto lines = context_.broker().port_of("lines");
  const auto frames = context_.broker().port_of("frames");
  const auto http = context_.broker().port_of("http");
  const auto amqp = context_.broker().port_of("amqp");
  std::string elsewhere;
  if (name == Opening::kFrames && frames) {
    elsewhere = fmt::format("; frames go to port {}", *frames);
  } else if (name == Opening::kHttp && http) {
    elsewhere = fmt::format("; HTTP goes to port {}", *http);
  } else if (name == Opening::kAmqp) {
    elsewhere = amqp ? fmt::format("; AMQP goes to port {}", *amqp)
                     : "; start the broker with --amqp-port for that";
  } else if (name == Opening::kProxy) {
    elsewhere = "; that is taken only from --trusted-proxies";
  }
  // Browsers and curl show nothing of an answer that has no head.
  if (name == Opening::kHttp) {
    context_.transport().send(
        "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n");
  }
  context_.transport().close(
      {ErrorCode::kWrongProtocol,
       fmt::format("port {} takes lines of text, as telnet sends, and not {}{}", lines.value_or(0),
                   name, elsewhere)});
}

Refusal Session::run_with_payload(const Command& command, const Reader::Event& line,
                                  session::PublishBatch& batch) {
  core::Message message{command.payload, command.headers, command.reply(), line.plain};
  std::string unescaped;
  if (command.escaped) {
    if (!unescape(command.payload, unescaped)) {
      return Error{ErrorCode::kSyntax,
                   R"(in an escaped payload, a backslash starts \\, \n, \r or \xHH)"};
    }
    message.payload = unescaped;
    message.known_plain = false;
  }
  if (message.payload.size() > max_payload()) {
    context_.transport().close(core::payload_too_long(max_payload()));
    return std::nullopt;
  }

  Refusal refusal;
  if (command.verb == Verb::kPublish) {
    const auto options = publish_options(command);
    const session::PublishResult receipt =
        batch.append(command.argument, message, options ? &*options : nullptr);
    refusal = receipt.refusal;
    if (!refusal) confirm(receipt, quiet_ ? "" : command.argument);
  } else if (command.verb == Verb::kRequest) {
    const auto timeout = command.settings ? command.settings->timeout : std::nullopt;
    refusal = context_.topics().request(++requests_, command.argument, message,
                                        timeout.value_or(core::kDefaultRequestTimeout));
    awaiting_reply_ = !refusal;
  } else if (in_room_) {
    const session::PublishResult receipt = batch.append(core::kRoom, message);
    refusal = receipt.refusal;
    confirm(receipt, {});
  } else if (!core::trim_blanks(line.text).empty()) {
    refusal = {ErrorCode::kNotInRoom,
               "that is chat, and you have left the room; HELP lists the commands, and SUBSCRIBE "
               "room returns"};
  }
  // Only what points into the input can wait for the rest of its batch.
  if (command.settings || !line.in_place) batch.flush();
  return refusal;
}

// With no `topic`, only a refusal is told.
void Session::confirm(const session::PublishResult& receipt, std::string_view topic) {
  if (receipt.command != 0) {
    owe_reply(receipt.command, topic.empty() ? "" : fmt::format("+OK published to {}", topic));
  } else if (!topic.empty()) {
    write_line("+OK published to {}", topic);
  }
}

Refusal Session::run(const Command& command) {
  const std::string_view argument = command.argument;
  Refusal refusal;
  switch (command.verb) {
    case Verb::kSubscribe:
      if (command.settings) return replay(command);
      refusal = context_.topics().subscribe(argument);
      in_room_ |= argument == core::kRoom;
      if (!refusal) write_line("+OK subscribed to {}", argument);
      break;
    case Verb::kUnsubscribe:
      refusal = context_.topics().unsubscribe(argument);
      in_room_ &= argument != core::kRoom;
      if (!refusal) write_line("+OK unsubscribed from {}", argument);
      break;
    case Verb::kClient:
      refusal = context_.transport().set_name(argument);
      if (!refusal) write_line("+OK this connection is now called {}", argument);
      break;
    case Verb::kStats:
      return show_statistics();
    case Verb::kAuth:
      return authenticate(argument);
    case Verb::kPing:
      write_line("PONG");
      break;
    case Verb::kMode:
      return set_mode(argument);
    case Verb::kTopics:
      return show_topics(argument);
    case Verb::kHelp:
      return show_help(argument);
    case Verb::kQuit:
      quit();
      break;
    default:
      return run_in_storage(command);
  }
  return refusal;
}

void Session::refuse_before_login() {
  if (const Refusal refusal = context_.login().connection_limit_refusal()) {
    context_.transport().close(*refusal);
  } else {
    write_error({ErrorCode::kDenied, "log in first: AUTH user password"});
  }
}

Refusal Session::authenticate(std::string_view words) {
  if (!context_.login().has_users())
    return Error{ErrorCode::kAuth, "this broker has no users, so there is no need to log in"};
  const std::string_view name = take_word(words);
  // Where a CR is data, it is still no part of a password.
  if (words.ends_with('\r')) words.remove_suffix(1);
  const std::string_view password = core::trim_blanks(words);
  if (password.empty()) return syntax_error(*find_verb("AUTH"), "the password is missing");
  context_.login().log_in(name, password);
  return std::nullopt;
}

void Session::on_login(const Refusal& refusal) {
  refusal ? write_error(*refusal)
          : write_line("+OK logged in as {}", context_.login().user()->name);
}

void Session::on_rights_changed() {
  if (in_room_ && context_.login().rights().may_subscribe(core::kRoom))
    context_.topics().subscribe(core::kRoom);
}

void Session::on_revoked(std::string_view pattern, core::Tag /*tag*/) {
  context_.transport().send(fmt::format(
      "NOTICE denied {} is no longer allowed, so you are unsubscribed{}", pattern, ending()));
}

Refusal Session::show_statistics() {
  const auto [refusal, figures, commit_times] = context_.admin().statistics();
  if (refusal) return refusal;
  for (const auto& [name, value] : figures) write_line("+INFO {} {}", name, value);
  write_line("+OK end of statistics");
  return std::nullopt;
}

Refusal Session::set_mode(std::string_view words) {
  bool raw = false;
  bool quiet = false;
  bool verbose = false;
  while (!words.empty()) {
    const std::string_view word = take_word(words);
    if (core::equal_ignoring_case(word, "raw")) {
      raw = true;
    } else if (core::equal_ignoring_case(word, "quiet")) {
      quiet = true;
    } else if (core::equal_ignoring_case(word, "verbose")) {
      verbose = true;
    } else {
      return syntax_error(*find_verb("MODE"), core::quote(word) + " is no mode");
    }
  }
  if (quiet && verbose) return syntax_error(*find_verb("MODE"), "choose quiet or verbose");

  if (raw) {
    reader_.set_raw();
    if (std::exchange(in_room_, false)) context_.topics().unsubscribe(core::kRoom);
  }
  quiet_ = quiet || (quiet_ && !verbose);
  if (!quiet) {
    write_line("+OK mode is {}{}", reader_.is_raw() ? "raw " : "", quiet_ ? "quiet" : "verbose");
  }
  return std::nullopt;
}

Refusal Session::show_topics(std::string_view filter) {
  if (!filter.empty()) {
    if (auto refusal = core::check_pattern(filter)) return refusal;
  }
  const session::TopicListing listing = context_.admin().list_topics(filter);
  if (listing.refusal) return listing.refusal;
  for (const auto& [pattern, count] : listing.rows) write_line("+INFO {} {}", pattern, count);
  if (listing.omitted == 0) {
    write_line("+OK {} listed", listing.rows.size());
  } else {
    write_line("+OK {} listed and {} not; narrow it with TOPICS pattern", listing.rows.size(),
               listing.omitted);
  }
  return std::nullopt;
}

Refusal Session::show_help(std::string_view verb) {
  const VerbInfo* info = find_verb(verb.substr(verb.starts_with('/') ? 1 : 0));
  if (info == nullptr && !verb.empty()) {
    return syntax_error(*find_verb("HELP"), core::quote(verb) + " is no command");
  }
  const std::string help = info == nullptr ? general_help() : help_for(*info);
  for (std::string_view rest = help; !rest.empty();) {
    write_line("+INFO {}", core::take_until(rest, '\n'));
  }
  write_line("+OK end of help");
  return std::nullopt;
}

void Session::interrupt_request() {
  context_.topics().cancel_requests();
  on_request_failed(0, {ErrorCode::kTimeout, "interrupted before a reply came"});
}

void Session::quit() {
  write_line("+OK bye");
  context_.transport().mark_close_orderly();
  context_.transport().close();
}

void Session::on_end_of_input() {
  if (awaiting_reply_ || awaiting_storage_) return;
  if (reader_.is_mid_line()) {
    context_.transport().close(
        {ErrorCode::kUnterminatedLine, "the last line had no line end, so it was not run"});
  } else {
    context_.transport().close();
  }
}

std::size_t Session::on_messages(core::Delivery& delivery, core::Tag /*tag*/) {
  const auto for_bytes = reader_.wants_crlf() ? encode_with_crlf : encode_with_lf;
  const core::Block& lines = delivery.encoded(is_framed() ? encode_as_utf8 : for_bytes);
  context_.transport().output().send({}, lines);
  return lines.size();
}

std::size_t Session::on_reply(std::uint64_t /*request*/, const core::Message& message) {
  const std::string line = encode_reply(message, charset()).append(ending());
  reply(line);
  awaiting_reply_ = false;
  context_.flow().resume_later();
  return line.size();
}

void Session::on_request_failed(std::uint64_t /*request*/, const Error& error) {
  write_error(error);
  awaiting_reply_ = false;
  context_.flow().resume_later();
}

void Session::write_final_error(const Error& error) {
  if (is_framed()) context_.transport().connection().framing()->explain_end(error.code);
  write_error(error);
}

void Session::write_error(const Error& error) { reply(error_line(error)); }

std::string Session::error_line(const Error& error) const {
  return fmt::format("-ERR {} {}{}", core::name(error.code), error.text, ending());
}

session::Protocol protocol() {
  return {.name = "lines",
          .port_key = "port",
          .default_port_offset = 0,
          .websocket = session::WebSocketEndpoint{.path = "/ws", .connection_type = "websocket"},
          .make_session = [](session::SessionContext& context) {
            return std::make_unique<Session>(context);
          }};
}

}  // namespace holler::line
