#include "client/cli/chat/conversation.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <utility>

#include "client/cli/output/text.h"

namespace holler::cli {
namespace {

constexpr std::string_view kFirstRoom = "room";
constexpr std::uint64_t kLinesOnJoining = 20;
constexpr auto kVerbs = std::to_array<std::string_view>(
    {"/nick", "/who", "/rooms", "/join", "/leave", "/me", "/msg", "/say", "/help"});
constexpr std::string_view kHelp =
    "/nick NAME, /who, /rooms, /join ROOM, /leave, /me TEXT, /msg NAME TEXT, /say TEXT and /quit";

std::string_view take_word(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

std::string topic_of_room(std::string_view typed) {
  if (typed.starts_with('#')) typed.remove_prefix(1);
  std::string topic = in_lower_case(typed);
  if (topic != kFirstRoom && !topic.starts_with("room.")) topic.insert(0, "room.");
  if (topic == "room." || topic == "room.room" ||
      topic.find_first_of(".*#", kFirstRoom.size() + 1) != std::string::npos) {
    throw Error(Error::kBadTopic, "a room's name is one short word without dots, such as dev");
  }
  return topic;
}

std::string title_of(std::string_view room) {
  return room == kFirstRoom ? "the room" : printable(room.substr(kFirstRoom.size() + 1));
}

std::string describe_remark(const Message& message) {
  std::string line;
  if (const auto time = message.stored_at()) {
    const std::time_t seconds = std::chrono::system_clock::to_time_t(*time);
    std::tm local{};
    ::localtime_r(&seconds, &local);
    line = fmt::format("[{:%F %H:%M}] ", local);
  }
  const std::string speaker = message.speaker().empty() ? "guest~" : printable(message.speaker());
  line += message.header("chat") == "me" ? fmt::format("* {} ", speaker)
                                         : fmt::format("<{}> ", speaker);
  return line + printable(message.payload());
}

}  // namespace

Conversation::Conversation(Client& client, std::function<void(std::string_view)> show)
    : client_(client), show_(std::move(show)) {}

std::string Conversation::place() const { return room_.empty() ? "no room" : title_of(room_); }

void Conversation::take_nick(std::string_view name) {
  // The broker would end this subscription with an error once the name has changed.
  private_messages_.cancel();
  const bool had_nick = !nick_.empty();
  try {
    std::string given = client_.set_nick(name);
    const std::scoped_lock lock(nick_mutex_);
    nick_ = std::move(given);
  } catch (const Error&) {
    if (had_nick) listen_to_private();
    throw;
  }
  listen_to_private();
  if (!had_nick && !room_.empty()) listen(std::string(room_));
}

void Conversation::listen_to_private() {
  private_messages_ = client_.subscribe("_private." + nick_, [this](const Message& message) {
    show_("(private) " + describe_remark(message));
  });
}

void Conversation::join(std::string_view room) { listen(topic_of_room(room)); }

// The old subscriptions end only when the new ones are in force, so a refusal changes nothing.
void Conversation::listen(const std::string& room) {
  if (nick_.empty()) {
    messages_ = client_.subscribe(
        room, [this](const Message& message) { show_(printable(message.payload())); });
    room_ = room;
    return;
  }
  Subscription movements =
      client_.subscribe("_people." + room, [this, room](const Message& message) {
        std::string_view event = message.payload();
        const std::string_view kind = take_word(event);
        const std::string name = printable(take_word(event));
        if (const std::scoped_lock lock(nick_mutex_); name == nick_ || event == nick_) return;
        show_(kind == "rename" ? fmt::format("-- {} is now called {}", printable(event), name)
                               : fmt::format("-- {} has {} {}", name,
                                             kind == "join" ? "joined" : "left", title_of(room)));
      });
  movements_.cancel();
  const auto hear = [this](const Message& message) { show_(describe_remark(message)); };
  try {
    messages_ = client_.subscribe(room, hear, {.last = kLinesOnJoining});
  } catch (const Error& error) {
    if (error.code() != Error::kNotKept && error.code() != Error::kStorage) throw;
    messages_ = client_.subscribe(room, hear);
  }
  movements_ = std::move(movements);
  room_ = room;
}

void Conversation::leave() {
  try {
    if (!room_.empty() && room_ != kFirstRoom) {
      join(kFirstRoom);
      return;
    }
  } catch (const Error& error) {
    if (error.code() != Error::kDenied) throw;
  }
  movements_ = {};
  messages_ = {};
  room_.clear();
}

// The broker ends the subscription to private messages when it takes the name away.
void Conversation::check_nick_is_held() {
  if (nick_.empty() || !private_messages_.end_reason()) return;
  throw Error(Error::kConflict,
              fmt::format("{} is no longer your name; take one with /nick", nick_));
}

bool Conversation::run(std::string_view line) {
  std::string_view rest = line;
  const std::string verb = in_lower_case(take_word(rest));
  if (verb == "/quit" && take_word(rest).empty()) return false;
  if (!line.empty() && refuses_offline_ && !client_.is_connected()) {
    throw Error(Error::kDisconnected, "the up arrow brings it back");
  }
  if (std::ranges::count(kVerbs, verb) > 0) {
    run_command(verb, rest);
  } else if (!nick_.empty() && verb.size() > 1 && verb.rfind('/') == 0) {
    // It may be a misspelt /msg, which the room must not hear.
    throw Error(Error::kSyntax, fmt::format("that is no command; there are {}", kHelp));
  } else if (!nick_.empty() && verb == "auth") {
    throw Error(Error::kSyntax, "a password may follow that word; to chat it, put /say in front");
  } else if (!line.empty()) {
    say(line);
  }
  return true;
}

void Conversation::run_command(std::string_view verb, std::string_view rest) {
  const auto only_word = [&] {
    const std::string_view word = take_word(rest);
    if (!take_word(rest).empty()) throw Error(Error::kSyntax, "there are too many words");
    return word;
  };
  if (verb == "/nick") {
    take_nick(only_word());
    show_("-- you are " + printable(nick_));
  } else if (verb == "/who") {
    show_people(only_word());
  } else if (verb == "/rooms") {
    show_rooms();
  } else if (verb == "/help") {
    show_(fmt::format("-- there are {}", kHelp));
  } else if (verb == "/say") {
    say(rest);
  } else if (nick_.empty()) {
    throw Error(Error::kSyntax, "take a name first, as in /nick ann");
  } else if (verb == "/join" || verb == "/leave") {
    client_.flush();  // So that its last words come before it leaves.
    verb == "/join" ? join(only_word()) : leave();
    show_("-- you are in " + place());
  } else if (verb == "/msg") {
    send_private(rest);
  } else if (rest.find_first_not_of(" \t") == std::string_view::npos) {
    throw Error(Error::kSyntax, "give a text, as in /me waves");
  } else {
    say(rest, {.headers = {{"chat", "me"}}});
  }
}

void Conversation::send_private(std::string_view words) {
  std::string_view name = take_word(words);
  if (name.starts_with('@')) name.remove_prefix(1);
  if (name.ends_with(':') || name.ends_with(',')) name.remove_suffix(1);
  if (words.empty()) throw Error(Error::kSyntax, "give a name and a text, as in /msg ann lunch?");
  check_nick_is_held();
  client_.publish_confirmed("_private." + std::string(name), words).get();
}

void Conversation::say(std::string_view text, const PublishOptions& options) {
  if (room_.empty())
    throw Error(Error::kSyntax, "you are in no room; /join room returns to the first");
  check_nick_is_held();
  client_.publish(room_, text, options);
}

void Conversation::show_people(std::string_view typed_room) {
  const std::string room = typed_room.empty() && !room_.empty()
                               ? room_
                               : topic_of_room(typed_room.empty() ? kFirstRoom : typed_room);
  std::string names;
  for (const Count& person : client_.people(room)) names += ' ' + printable(person.name);
  show_(fmt::format("-- in {}:{}", title_of(room), names.empty() ? " nobody with a name" : names));
}

void Conversation::show_rooms() {
  std::string names;
  for (const auto& [name, people] : client_.rooms())
    names += fmt::format(" {} ({})", printable(name), people);
  show_(fmt::format("-- rooms with people:{}", names.empty() ? " none" : names));
}

}  // namespace holler::cli
