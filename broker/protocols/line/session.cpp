#include "broker/protocols/line/session.h"

#include <string>

#include "broker/auth/rights.h"
#include "broker/core/text/text.h"
#include "broker/protocols/line/commands.h"
#include "client/common/token.h"

namespace holler::line {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr std::size_t kCommandWork = 512;

// Publishes the following lines that begin with `prefix`, until one needs more than the fast path
// of the open batch.
void append_to_same_topic(const Reader& reader, std::string_view prefix, std::string_view& input,
                          session::PublishBatch& batch, const session::FlowControl& flow) {
  std::string_view rest = input;
  while (flow.may_continue()) {
    std::string_view next = rest;
    const auto payload = reader.next_starting_with(prefix, next);
    if (!payload || !batch.try_append_same({.payload = *payload, .known_plain = true})) break;
    rest = next;
  }
  input = rest;
}

bool is_speech(Verb verb) { return verb == Verb::kChat || verb == Verb::kMe || verb == Verb::kMsg; }

bool has_broken_character(std::string_view text) {
  while (!text.empty()) {
    const bool is_ascii = static_cast<unsigned char>(text.front()) < 0x80;
    const std::size_t size = is_ascii ? 1 : core::printable_character_size(text);
    if (size == 0) return true;
    text.remove_prefix(size);
  }
  return false;
}

}  // namespace

static_assert(sizeof(Session) <= 120, "each idle connection pays for this");

Session::Session(session::SessionContext& context) : replies_(context) {
  if (replies_.is_websocket()) {
    reader_.set_literal();
    sniffer_.skip();
  }
}

std::size_t Session::on_input(std::string_view input) {
  const std::size_t offered = input.size();
  if (const auto protocol = sniffer_.check_bytes(input)) refuse_protocol(*protocol);

  session::FlowControl& flow = context().flow();
  session::PublishBatch batch(context().topics());
  bool saw_line = false;
  while (!input.empty() && flow.may_continue() && !replies_.is_waiting()) {
    if (topics_.is_awaiting_reply() && !reader_.has_interrupt(input)) break;
    const Reader::Event event = read_event(input);
    if (topics_.is_awaiting_reply() && event.kind != Reader::Kind::kQuit) {
      topics_.interrupt_request();
    }
    saw_line |= event.kind == Reader::Kind::kLine;
    flow.spend(kCommandWork);
    handle_event(event, input, batch);
  }
  batch.flush();

  if (saw_line) length_checker_.reset();
  const std::string_view unfinished = reader_.unfinished();
  if (!length_checker_.fits(unfinished, max_payload())) {
    context().transport().close(core::payload_too_long(max_payload()));
  }
  flow.set_unfinished_input(unfinished.size(), saw_line);
  reader_.release();
  return offered - input.size();
}

Reader::Event Session::read_event(std::string_view& input) {
  const Reader::Event event = reader_.next(input);
  replies_.set_crlf(reader_.wants_crlf());
  return event;
}

void Session::handle_event(Reader::Event event, std::string_view& input,
                           session::PublishBatch& batch) {
  switch (event.kind) {
    case Reader::Kind::kNeedMore:
      break;
    case Reader::Kind::kLine:
      if (check_line(event)) run_line(event, input, batch);
      break;
    case Reader::Kind::kTelnetAnswer:
      context().transport().send(event.text);
      break;
    case Reader::Kind::kQuit:
      // telnet follows Ctrl-C with an option request, and hides all output until that is answered.
      if (const auto next = read_event(input); next.kind == Reader::Kind::kTelnetAnswer) {
        context().transport().send(next.text);
      }
      if (topics_.is_awaiting_reply()) topics_.interrupt_request();
      quit();
      break;
    case Reader::Kind::kSubnegotiationTooLong:
      context().transport().close(
          {ErrorCode::kTooLong, "a telnet subnegotiation may have 256 bytes"});
      break;
  }
}

bool Session::check_line(Reader::Event& line) {
  if (replies_.is_websocket()) {
    if (line.text.ends_with(net::Framing::kInnerLineEnd)) {
      line.text.remove_suffix(1);
      if (line.text.ends_with('\r')) line.text.remove_suffix(1);
    }
    if (!line.plain && line.text.find(net::Framing::kInnerLineEnd) != std::string_view::npos) {
      replies_.write_error(
          {ErrorCode::kSyntax,
           R"(a message is one line; for a line end in a payload, use ;escaped and \n)"});
      return false;
    }
  }
  if (const auto protocol = sniffer_.is_done() ? std::nullopt : sniffer_.check_line(line.text)) {
    refuse_protocol(*protocol);
    return false;
  }
  if (line.text.size() > max_payload() && !LengthChecker().fits(line.text, max_payload())) {
    context().transport().close(core::payload_too_long(max_payload()));
    return false;
  }
  return true;
}

// Only for a person, because the plain room sends nothing that was not asked for.
Refusal Session::check_telnet_encoding(const Command& command) {
  if (!is_speech(command.verb) || !has_broken_character(command.payload)) return std::nullopt;
  const std::string_view request = reader_.ask_for_binary();
  if (request.empty()) return std::nullopt;
  context().transport().send(request);
  return Error{ErrorCode::kSyntax,
               "that line was not sent, because telnet has damaged a character in it; it is now in "
               "binary mode, so type it again"};
}

void Session::run_line(const Reader::Event& line, std::string_view& input,
                       session::PublishBatch& batch) {
  Command command;
  Refusal refusal =
      parse_command(line.text, command, topics_.is_person() ? Author::kPerson : Author::kAnyone);
  if (!context().login().user() && command.verb != Verb::kAuth &&
      command.verb != Verb::kNamespace && command.verb != Verb::kQuit) {
    if (core::trim_blanks(line.text).empty()) return;
    const Refusal limit_refusal = context().login().connection_limit_refusal();
    limit_refusal ? context().transport().close(*limit_refusal)
                  : replies_.write_error({ErrorCode::kDenied, "log in first: AUTH user password"});
    return;
  }
  if (!refusal && topics_.is_person()) refusal = check_telnet_encoding(command);
  if (!refusal) topics_.note_command(command);
  if (!refusal && command.has_payload()) {
    refusal = topics_.publish(command, line, batch);
  } else if (!refusal) {
    batch.flush();
    refusal = run(command);
    // These may come from a client that connected after the drain had begun, and means to stay.
    if (command.verb == Verb::kSubscribe || command.verb == Verb::kConsume) {
      topics_.warn_if_draining();
    }
  }
  if (refusal) {
    if (reader_.is_raw() && line.text.ends_with('\r')) {
      refusal->text += " (this line ends in CR, which is data after MODE raw)";
    }
    replies_.write_error(*refusal);
  } else if (command.verb == Verb::kPublish && replies_.is_quiet() && line.in_place &&
             !command.attributes && !command.payload.empty()) {
    publish_plain_lines(line.text.substr(0, line.text.size() - command.payload.size()), input,
                        batch);
  }
}

// The fast path, for plain PUBLISH lines that need no reply. It stops at any line that needs more.
// `prefix` is "PUBLISH topic " as the last line had it.
void Session::publish_plain_lines(std::string_view prefix, std::string_view& input,
                                  session::PublishBatch& batch) {
  session::FlowControl& flow = context().flow();
  while (true) {
    append_to_same_topic(reader_, prefix, input, batch, flow);
    std::string_view rest = input;
    const auto words =
        flow.may_continue() ? reader_.next_starting_with("PUBLISH ", rest) : std::nullopt;
    const std::size_t blank = words ? words->find(' ') : std::string_view::npos;
    if (!words || blank == std::string_view::npos) return;
    const std::string_view payload = words->substr(blank + 1);
    const auto result =
        batch.append(words->substr(0, blank), {.payload = payload, .known_plain = true});
    if (result.refusal) return;
    if (result.stored) replies_.write_when_answered(result.stored, {});
    flow.spend(kCommandWork);
    prefix = {input.data(), payload.data()};
    input = rest;
  }
}

void Session::refuse_protocol(std::string_view name) {
  const session::BrokerInfo& broker = context().broker();
  std::string hint;
  if (const auto frames = broker.port_of("frames"); frames && name == ProtocolSniffer::kFrames) {
    hint = fmt::format("; frames go to port {}", *frames);
  } else if (const auto http = broker.port_of("http"); http && name == ProtocolSniffer::kHttp) {
    hint = fmt::format("; HTTP goes to port {}", *http);
  } else if (const auto amqp = broker.port_of("amqp"); name == ProtocolSniffer::kAmqp) {
    hint = amqp ? fmt::format("; AMQP goes to port {}", *amqp)
                : "; start the broker with --amqp-port for that";
  } else if (name == ProtocolSniffer::kProxy) {
    hint = "; that is taken only from --trusted-proxies";
  }
  // Browsers and curl show nothing of a response without a status line.
  if (name == ProtocolSniffer::kHttp) {
    context().transport().send(
        "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n");
  }
  context().transport().close(
      {ErrorCode::kWrongProtocol,
       fmt::format("port {} takes lines of text, as telnet sends, and not {}{}",
                   broker.port_of("lines").value_or(0), name, hint)});
}

Refusal Session::run(const Command& command) {
  switch (command.verb) {
    case Verb::kSubscribe:
      return topics_.subscribe(command);
    case Verb::kUnsubscribe:
      return topics_.unsubscribe(command.argument);
    case Verb::kNick:
    case Verb::kJoin:
    case Verb::kLeave:
    case Verb::kWho:
    case Verb::kRooms:
    case Verb::kMe:
    case Verb::kMsg:
      return run_chat_command(command, topics_, replies_);
    case Verb::kPresence:
      write_subscribers(command.argument, replies_);
      return std::nullopt;
    case Verb::kStats:
      return write_statistics(command.argument, replies_);
    case Verb::kTopics:
      return write_topics(command.argument, replies_);
    case Verb::kHelp:
      return write_help(command.argument, replies_);
    case Verb::kAuth:
      return authenticate(command.argument);
    case Verb::kNamespace:
      return choose_namespace(command.argument);
    case Verb::kMode:
      return set_mode(command.argument);
    case Verb::kClient:
      if (auto refusal = context().transport().set_name(command.argument)) return refusal;
      replies_.write_line("+OK this connection is now called {}", command.argument);
      return std::nullopt;
    case Verb::kPing:
      replies_.write_line("PONG");
      return std::nullopt;
    case Verb::kQuit:
      quit();
      return std::nullopt;
    default:
      return run_queue_command(command, replies_);
  }
}

Refusal Session::authenticate(std::string_view words) {
  if (!context().login().has_users()) {
    return Error{ErrorCode::kAuth, "this broker has no users, so there is no need to log in"};
  }
  // Even in raw mode, a CR at the end is no part of the password.
  if (words.ends_with('\r')) words.remove_suffix(1);
  const bool is_token_alone =
      has_token_form(words) && words.find_first_of(" \t") == std::string_view::npos;
  const std::string_view name = is_token_alone ? "" : take_word(words);
  const std::string_view password = core::trim_blanks(words);
  if (password.empty()) return syntax_error(*find_verb("AUTH"), "the password is missing");
  context().login().log_in(name, password);
  return std::nullopt;
}

void Session::on_login(const Refusal& refusal) {
  const session::Login& login = context().login();
  const core::Namespace& place = login.current_namespace();
  refusal ? replies_.write_error(*refusal)
          : replies_.write_line("+OK logged in as {}{}", login.user()->name,
                                place.index == core::kRootNamespace ? "" : " in " + place.name);
}

Refusal Session::choose_namespace(std::string_view name) {
  session::Login& login = context().login();
  if (auto refusal =
          name.empty() ? auth::require_login(login.user()) : login.choose_namespace(name))
    return refusal;
  if (login.user() == nullptr) {
    replies_.write_line("+OK the login will be to {}", name);
    return std::nullopt;
  }
  if (name.empty()) {
    for (const core::Namespace* each : login.namespaces())
      replies_.write_line("+INFO {}", each->name);
  }
  replies_.write_line("+OK you are in {}", login.current_namespace().name);
  return std::nullopt;
}

Refusal Session::set_mode(std::string_view words) {
  bool raw = false;
  bool quiet = false;
  bool verbose = false;
  bool names = false;
  bool binary = false;
  while (!words.empty()) {
    const std::string_view word = take_word(words);
    if (core::equal_ignoring_case(word, "raw")) {
      raw = true;
    } else if (core::equal_ignoring_case(word, "quiet")) {
      quiet = true;
    } else if (core::equal_ignoring_case(word, "verbose")) {
      verbose = true;
    } else if (core::equal_ignoring_case(word, "names")) {
      names = true;
    } else if (core::equal_ignoring_case(word, "binary")) {
      binary = true;
    } else {
      return syntax_error(*find_verb("MODE"), core::quote(word) + " is no mode");
    }
  }
  if (quiet && verbose) return syntax_error(*find_verb("MODE"), "choose quiet or verbose");

  if (raw) {
    reader_.set_raw();
    replies_.set_crlf(false);
    topics_.leave_room();
  }
  if (binary) context().transport().send(reader_.ask_for_binary());
  if (names) topics_.set_names_mode();
  if (quiet || verbose) replies_.set_quiet(quiet);
  if (!quiet) {
    replies_.write_line("+OK mode is {}{}{}", reader_.is_raw() ? "raw " : "",
                        topics_.is_in_names_mode() ? "names " : "",
                        replies_.is_quiet() ? "quiet" : "verbose");
  }
  return std::nullopt;
}

void Session::quit() {
  replies_.write_line("+OK bye");
  context().transport().mark_close_orderly();
  context().transport().close();
}

std::size_t Session::on_job(const engine::JobDelivery& job) {
  std::string line = encode_job({job.delivery, job.attempt, job.queue}, job.message.topic,
                                job.message.view(), replies_.charset());
  context().transport().output().send(line.append(replies_.ending()));
  return line.size();
}

void Session::on_consumer_ended(const engine::ConsumerEnded& ended) {
  replies_.write_notice(ended.denied ? "denied" : "no-queue", ended.queue,
                        ended.denied ? "is no longer allowed, so no more jobs come from it"
                                     : "has been dropped, or its storage or broker has failed");
}

void Session::on_end_of_input() {
  if (topics_.is_awaiting_reply() || replies_.is_waiting()) return;
  if (reader_.is_mid_line()) {
    context().transport().close(
        {ErrorCode::kUnterminatedLine, "the last line had no line end, so it was not run"});
  } else {
    context().transport().close();
  }
}

void Session::write_final_error(const Error& error) {
  if (auto* framing = context().transport().connection().framing()) {
    framing->explain_end(error.code);
  }
  replies_.write_error(error);
}

}  // namespace holler::line
