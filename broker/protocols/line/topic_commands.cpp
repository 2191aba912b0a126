#include "broker/protocols/line/topic_commands.h"

#include <optional>
#include <string>
#include <utility>

#include "broker/core/chat/topics.h"
#include "broker/core/text/text.h"
#include "broker/protocols/line/codec/chat_lines.h"
#include "broker/protocols/line/codec/escape.h"

namespace holler::line {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

std::optional<core::MessageOptions> publish_options(const Command& command) {
  if (!command.attributes) return std::nullopt;
  const Attributes& given = *command.attributes;
  return core::MessageOptions{.delay = given.delay.value_or(core::Duration(0)),
                              .id = given.id.value_or(""),
                              .key = given.key.value_or(""),
                              .priority = given.priority.value_or(0),
                              .requires_queue = given.require_queue,
                              .wants_outcome = given.outcome};
}

std::string people_topic(std::string_view room) {
  return std::string(core::kPeoplePrefix).append(room);
}

}  // namespace

Refusal TopicCommands::publish(const Command& command, const Reader::Event& line,
                               session::PublishBatch& batch) {
  core::Message message{command.payload, command.headers, command.reply(), nullptr, line.plain};
  std::string unescaped;
  if (command.escaped) {
    if (!unescape(command.payload, unescaped)) {
      return Error{ErrorCode::kSyntax,
                   R"(in an escaped payload, a backslash starts \\, \n, \r or \xHH)"};
    }
    message.payload = unescaped;
    message.known_plain = false;
  }
  if (const std::size_t max_payload = context().broker().limits.max_payload;
      message.payload.size() > max_payload) {
    context().transport().close(core::payload_too_long(max_payload));
    return std::nullopt;
  }

  Refusal refusal;
  if (command.verb == Verb::kPublish) {
    const auto options = publish_options(command);
    if (options) message.options = &*options;
    const bool tells_outcome = options && options->wants_outcome;
    refusal = answer_publish(batch.append(command.argument, message),
                             replies_.is_quiet() && !tells_outcome ? "" : command.argument,
                             tells_outcome);
  } else if (command.verb == Verb::kRequest) {
    const auto timeout = command.attributes ? command.attributes->timeout : std::nullopt;
    refusal = context().topics().request(++last_request_, command.argument, message,
                                         timeout.value_or(core::kDefaultRequestTimeout));
    is_awaiting_reply_ = !refusal;
  } else if (const std::string_view room = current_room(); room.empty()) {
    if (!core::trim_blanks(line.text).empty()) refusal = not_in_room();
  } else if (!is_person_ || !core::trim_blanks(message.payload).empty()) {
    refusal = answer_publish(batch.append(room, message), {}, /*tells_outcome=*/false);
  }
  // A message may stay in the batch only if all its bytes are in the input buffer.
  if (command.attributes || !line.in_place) batch.flush();
  return refusal;
}

Refusal TopicCommands::say(const core::Message& message) {
  if (current_room().empty()) return not_in_room();
  return answer_publish(context().topics().publish(current_room(), message), {},
                        /*tells_outcome=*/false);
}

Error TopicCommands::not_in_room() const {
  return {ErrorCode::kNotInRoom,
          is_person_
              ? "you are in no room; /rooms lists them, and /join room returns to the first"
              : "that is chat, and you have left the room; HELP lists the commands, and SUBSCRIBE "
                "room returns"};
}

Refusal TopicCommands::answer_publish(session::PublishResult result, std::string_view topic,
                                      bool tells_outcome) {
  if (result.stored) {
    fmt::memory_buffer line;
    if (!topic.empty()) {
      line.append(std::string_view("+OK published to "));
      line.append(topic);
    }
    replies_.write_when_answered(result.stored, {line.data(), line.size()}, tells_outcome);
  } else if (!result.refusal && !topic.empty()) {
    tells_outcome ? replies_.write_line("+OK published to {}{}", topic, encode_outcome({}))
                  : replies_.write_line("+OK published to {}", topic);
  }
  return std::move(result.refusal);
}

Refusal TopicCommands::subscribe(const Command& command) {
  const std::string pattern(command.argument);
  if (!command.attributes) {
    Refusal refusal = context().topics().subscribe(pattern);
    is_in_room_ = is_in_room_ || pattern == core::kRoom;
    if (!refusal) note_subscribed(pattern);
    if (!refusal) replies_.write_line("+OK subscribed to {}", pattern);
    return refusal;
  }
  const Attributes& start = *command.attributes;
  if (start.last && start.after) {
    return syntax_error(*find_verb("SUBSCRIBE"), "choose last or after");
  }
  context().storage().subscribe_from({start.after, start.last.value_or(0)}, pattern,
                                     core::kUntagged,
                                     replies_.await_storage([this, pattern](const engine::Answer&) {
                                       note_subscribed(pattern);
                                       replies_.write_line("+OK subscribed to {}", pattern);
                                     }));
  return std::nullopt;
}

Refusal TopicCommands::unsubscribe(std::string_view pattern) {
  Refusal refusal = context().topics().unsubscribe(pattern);
  is_in_room_ = is_in_room_ && pattern != core::kRoom;
  note_unsubscribed(pattern);
  if (!refusal) replies_.write_line("+OK unsubscribed from {}", pattern);
  return refusal;
}

// A person hears who comes and goes in each room that they subscribe to.
void TopicCommands::note_subscribed(std::string_view pattern) {
  is_in_room_ = is_in_room_ || pattern == core::kRoom;
  if (is_person_ && core::is_room(pattern)) context().topics().subscribe(people_topic(pattern));
}

void TopicCommands::note_unsubscribed(std::string_view pattern) {
  if (!is_person_ || !core::is_room(pattern)) return;
  context().topics().unsubscribe(people_topic(pattern));
  if (pattern == context().chat().current_room) context().chat().current_room.clear();
}

void TopicCommands::join_room() {
  if (is_in_room_ && context().login().rights().may_subscribe(core::kRoom)) {
    context().topics().subscribe(core::kRoom);
    note_subscribed(core::kRoom);
  }
}

void TopicCommands::leave_room() {
  if (!is_in_room_) return;
  is_in_room_ = false;
  context().topics().unsubscribe(core::kRoom);
  note_unsubscribed(core::kRoom);
}

void TopicCommands::become_person() {
  is_person_ = true;
  for (const std::string& room : context().chat().subscribed_rooms()) note_subscribed(room);
}

std::string_view TopicCommands::current_room() const {
  if (is_person_ && !context().chat().current_room.empty()) return context().chat().current_room;
  return is_in_room_ ? core::kRoom : "";
}

void TopicCommands::move_to_room(std::string_view room) {
  const std::string old = std::exchange(context().chat().current_room, {});
  if (!old.empty() && old != room) {
    context().topics().unsubscribe(old);
    note_unsubscribed(old);
  }
  if (room != core::kRoom) {
    leave_room();
    context().chat().current_room = room;
  }
  note_subscribed(room);
}

bool TopicCommands::is_for_chat(const Command& command) {
  switch (command.verb) {
    case Verb::kChat:
    case Verb::kSay:
    case Verb::kAuth:
    case Verb::kNamespace:
    case Verb::kClient:
    case Verb::kHelp:
    case Verb::kPing:
    case Verb::kWho:
    case Verb::kRooms:
      return true;
    case Verb::kSubscribe:
    case Verb::kPublish:
      return command.argument == core::kRoom;
    default:
      return false;
  }
}

void TopicCommands::warn_if_draining() {
  const auto left = context().drain_time_left();
  if (!left || only_chats_ || is_warned_) return;
  is_warned_ = true;
  replies_.write_notice("draining", fmt::format("{}ms", left->count()),
                        "until this broker stops; move to another if there is one");
}

void TopicCommands::interrupt_request() {
  context().topics().cancel_requests();
  on_request_failed(last_request_, {ErrorCode::kTimeout, "interrupted before a reply came"});
}

std::size_t TopicCommands::on_messages(core::Delivery& delivery, core::Tag /*tag*/) {
  core::Encoder encoder = replies_.wants_crlf() ? encode_with_crlf : encode_with_lf;
  if (replies_.is_websocket()) encoder = encode_as_utf8;
  if (is_person_ || is_in_names_mode_) [[unlikely]]
    return write_with_names(delivery, encoder);
  return write(delivery, encoder);
}

std::size_t TopicCommands::write_with_names(core::Delivery& delivery, core::Encoder usual) {
  const std::string_view topic = delivery.batch().topic;
  const bool is_speech = core::is_room(topic) || topic.starts_with(core::kPrivatePrefix);
  if (is_in_names_mode_)
    return write(delivery, is_speech ? names_encoder(replies_.wants_crlf()) : usual);
  if (topic.starts_with(core::kPeoplePrefix)) return write_movements(delivery.batch());
  return write(delivery,
               is_speech ? chat_encoder(replies_.wants_crlf(), topic != current_room()) : usual);
}

inline std::size_t TopicCommands::write(core::Delivery& delivery, core::Encoder encoder) {
  const core::Block& lines = delivery.encoded(encoder);
  context().transport().output().send({}, lines);
  return lines.size();
}

std::size_t TopicCommands::write_movements(const core::Batch& batch) {
  const std::string_view room = batch.topic.substr(core::kPeoplePrefix.size());
  std::string lines;
  for (const core::Message& event : batch.messages) {
    const std::string line = describe_movement(room, event.payload, context().chat().nick());
    if (!line.empty()) lines.append(line).append(replies_.ending());
  }
  context().transport().output().send(lines);
  return lines.size();
}

void TopicCommands::on_gap(const session::Gap& gap) {
  if (gap.cause == session::GapCause::kFellBehind) {
    replies_.write_notice("gap", gap.pattern, "has skipped notices that came faster than you read");
  } else if (gap.cause == session::GapCause::kTrimmed) {
    replies_.write_notice("gap", gap.pattern,
                          "has lost messages that were trimmed before you read them");
  } else if (gap.pattern != core::kRoom || is_person_ ||
             is_in_names_mode_) {  // The plain room has no notices.
    replies_.write_notice("gap", gap.pattern, "may have missed messages from other brokers");
  }
}

void TopicCommands::on_revoked(std::string_view pattern, core::Tag /*tag*/) {
  if (is_person_ && pattern.starts_with(core::kPeoplePrefix)) return;
  if (pattern.starts_with(core::kPrivatePrefix)) {
    replies_.write_notice("nick", pattern.substr(core::kPrivatePrefix.size()),
                          "is no longer your name; take one with /nick");
    return;
  }
  if (is_person_ && pattern == context().chat().current_room) {
    context().chat().current_room.clear();
  }
  replies_.write_notice("denied", pattern, "is no longer allowed, so you are unsubscribed");
}

std::size_t TopicCommands::on_reply(std::uint64_t /*request*/, const core::Message& reply) {
  const std::string line = encode_reply(reply, replies_.charset()).append(replies_.ending());
  replies_.write(line);
  is_awaiting_reply_ = false;
  context().flow().resume_later();
  return line.size();
}

void TopicCommands::on_request_failed(std::uint64_t /*request*/, const Error& error) {
  replies_.write_error(error);
  is_awaiting_reply_ = false;
  context().flow().resume_later();
}

}  // namespace holler::line
