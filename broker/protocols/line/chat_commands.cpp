#include <fmt/format.h>

#include <cstdint>
#include <string>

#include "broker/core/chat/names.h"
#include "broker/core/chat/topics.h"
#include "broker/core/text/text.h"
#include "broker/protocols/line/codec/chat_lines.h"
#include "broker/protocols/line/commands.h"
#include "broker/protocols/line/topic_commands.h"

namespace holler::line {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr std::uint64_t kLinesOnJoining = 20;

// Calls `done` once it is subscribed, before any history is written.
void subscribe_with_history(const std::string& room, ReplyWriter& replies, const auto& done) {
  session::SessionContext& context = replies.context();
  if (!context.topics().has_history(room)) {
    done(context.topics().subscribe(room));
    return;
  }
  replies.begin_waiting();
  context.storage().subscribe_from(
      {.last = kLinesOnJoining}, room, core::kUntagged,
      [&replies, room, done](const engine::Answer& answer) {
        replies.end_waiting();
        // People can talk even if the history cannot be read.
        done(answer.refusal ? replies.context().topics().subscribe(room) : Refusal());
      });
}

void join(const std::string& room, TopicCommands& topics, ReplyWriter& replies) {
  subscribe_with_history(room, replies, [&topics, &replies, room](const Refusal& refusal) {
    if (refusal) {
      replies.write_error(*refusal);
      return;
    }
    topics.move_to_room(room);
    replies.write_line("+OK you are in {}", room_title(room));
  });
}

void leave(TopicCommands& topics, ReplyWriter& replies) {
  if (!topics.current_room().empty() && topics.current_room() != core::kRoom &&
      replies.context().login().rights().may_subscribe(core::kRoom)) {
    join(std::string(core::kRoom), topics, replies);
    return;
  }
  topics.move_to_room({});
  replies.write_line("+OK you are in no room");
}

void greet(const std::string& old_nick, TopicCommands& topics, ReplyWriter& replies) {
  session::SessionContext& context = replies.context();
  const std::string nick(context.chat().nick());
  if (!old_nick.empty() && old_nick != nick)
    context.topics().unsubscribe(std::string(core::kPrivatePrefix) + old_nick);
  const Refusal no_messages = context.topics().subscribe(std::string(core::kPrivatePrefix) + nick);
  const auto answer = [&replies, nick, no_messages](const Refusal& /*no_room*/) {
    replies.write_line("+OK you are {}{}", nick,
                       no_messages ? ", but get no private messages: " + no_messages->text : "");
  };
  const bool was_person = topics.is_person();
  topics.become_person();
  if (was_person || topics.is_in_names_mode() || topics.current_room().empty()) {
    answer({});
  } else {
    subscribe_with_history(std::string(topics.current_room()), replies, answer);
  }
}

Refusal take_nick(std::string_view wanted, TopicCommands& topics, ReplyWriter& replies) {
  session::Chat& chat = replies.context().chat();
  if (wanted.empty() && !replies.context().login().has_users()) {
    return syntax_error(*find_verb("nick"), "the name is missing");
  }
  replies.begin_waiting();
  chat.take_nick(wanted, {},
                 [&topics, &replies, old_nick = std::string(chat.nick())](const Refusal& refusal) {
                   replies.end_waiting();
                   refusal ? replies.write_error(*refusal) : greet(old_nick, topics, replies);
                 });
  return std::nullopt;
}

std::string count_of(const session::ChatListing& listing) {
  return listing.omitted == 0 ? std::to_string(listing.rows.size())
                              : fmt::format("{} listed of {}", listing.rows.size(),
                                            listing.rows.size() + listing.omitted);
}

Refusal write_people(std::string_view typed, const TopicCommands& topics, ReplyWriter& replies) {
  std::string room(topics.current_room().empty() ? core::kRoom : topics.current_room());
  if (auto refusal = typed.empty() ? Refusal() : core::find_room(typed, room)) return refusal;
  const session::ChatListing people = replies.context().chat().list_people(room);
  if (people.refusal) return people.refusal;
  for (const auto& [name, connections] : people.rows) replies.write_line("+INFO {}", name);
  replies.write_line("+OK {} in {}", count_of(people), room_title(room));
  return std::nullopt;
}

Refusal write_rooms(ReplyWriter& replies) {
  const session::ChatListing rooms = replies.context().chat().list_rooms();
  if (rooms.refusal) return rooms.refusal;
  for (const auto& [name, people] : rooms.rows) replies.write_line("+INFO {} {}", name, people);
  replies.write_line("+OK {} with people", count_of(rooms));
  return std::nullopt;
}

Refusal act(std::string_view text, TopicCommands& topics) {
  if (core::trim_blanks(text).empty()) return syntax_error(*find_verb("me"), "the text is missing");
  std::string headers;
  core::append_header(headers, core::kActionHeader);
  return topics.say({text, headers});
}

Refusal send_private(std::string_view name, std::string_view text, ReplyWriter& replies) {
  if (core::trim_blanks(text).empty())
    return syntax_error(*find_verb("msg"), "the text is missing");
  // "/msg ann: hello" and "/msg @ann hello" are habits from elsewhere.
  if (name.starts_with('@')) name.remove_prefix(1);
  if (name.ends_with(':') || name.ends_with(',')) name.remove_suffix(1);
  if (!core::is_fit_name(name))
    return Error{ErrorCode::kNotFound, "nobody has that name; /who lists people"};
  const std::string topic = std::string(core::kPrivatePrefix).append(name);
  Refusal refusal = replies.context().topics().publish(topic, {text}).refusal;
  if (!refusal) replies.write_line("+OK sent to {}", name);
  return refusal;
}

}  // namespace

Refusal run_chat_command(const Command& command, TopicCommands& topics, ReplyWriter& replies) {
  if (command.verb == Verb::kNick) return take_nick(command.argument, topics, replies);
  if (command.verb == Verb::kWho) return write_people(command.argument, topics, replies);
  if (command.verb == Verb::kRooms) return write_rooms(replies);
  if (!topics.is_person()) return Error{ErrorCode::kSyntax, "take a name first, as in /nick ann"};
  if (command.verb == Verb::kMe) return act(command.payload, topics);
  if (command.verb == Verb::kMsg) return send_private(command.argument, command.payload, replies);
  if (command.verb == Verb::kLeave) {
    leave(topics, replies);
    return std::nullopt;
  }
  std::string room;
  if (auto refusal = core::find_room(command.argument, room)) return refusal;
  join(room, topics, replies);
  return std::nullopt;
}

}  // namespace holler::line
