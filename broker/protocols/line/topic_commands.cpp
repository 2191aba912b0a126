#include "broker/protocols/line/topic_commands.h"

#include <optional>
#include <string>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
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
  } else if (is_in_room_) {
    refusal = answer_publish(batch.append(core::kRoom, message), {}, /*tells_outcome=*/false);
  } else if (!core::trim_blanks(line.text).empty()) {
    refusal = {ErrorCode::kNotInRoom,
               "that is chat, and you have left the room; HELP lists the commands, and SUBSCRIBE "
               "room returns"};
  }
  // A message may stay in the batch only if all its bytes are in the input buffer.
  if (command.attributes || !line.in_place) batch.flush();
  return refusal;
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
    is_in_room_ |= pattern == core::kRoom;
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
                                       is_in_room_ |= pattern == core::kRoom;
                                       replies_.write_line("+OK subscribed to {}", pattern);
                                     }));
  return std::nullopt;
}

Refusal TopicCommands::unsubscribe(std::string_view pattern) {
  Refusal refusal = context().topics().unsubscribe(pattern);
  is_in_room_ &= pattern != core::kRoom;
  if (!refusal) replies_.write_line("+OK unsubscribed from {}", pattern);
  return refusal;
}

void TopicCommands::join_room() {
  if (is_in_room_ && context().login().rights().may_subscribe(core::kRoom)) {
    context().topics().subscribe(core::kRoom);
  }
}

void TopicCommands::leave_room() {
  if (std::exchange(is_in_room_, false)) context().topics().unsubscribe(core::kRoom);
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
  if (!left || only_chats_ || std::exchange(is_warned_, true)) return;
  replies_.write_notice("draining", fmt::format("{}ms", left->count()),
                        "until this broker stops; move to another if there is one");
}

void TopicCommands::interrupt_request() {
  context().topics().cancel_requests();
  on_request_failed(last_request_, {ErrorCode::kTimeout, "interrupted before a reply came"});
}

std::size_t TopicCommands::on_messages(core::Delivery& delivery, core::Tag /*tag*/) {
  const auto for_tcp = replies_.wants_crlf() ? encode_with_crlf : encode_with_lf;
  const core::Block& lines = delivery.encoded(replies_.is_websocket() ? encode_as_utf8 : for_tcp);
  context().transport().output().send({}, lines);
  return lines.size();
}

void TopicCommands::on_gap(const session::Gap& gap) {
  if (gap.cause != session::GapCause::kOtherBroker) {
    replies_.write_notice("gap", gap.pattern,
                          "has lost messages that were trimmed before you read them");
  } else if (gap.pattern != core::kRoom) {  // Someone who only chats should see only chat.
    replies_.write_notice("gap", gap.pattern, "may have missed messages from other brokers");
  }
}

void TopicCommands::on_revoked(std::string_view pattern, core::Tag /*tag*/) {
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
