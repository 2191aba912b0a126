#include "broker/protocols/line/command.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "broker/core/message.h"
#include "broker/core/text.h"
#include "broker/core/topic.h"
#include "broker/protocols/line/escape.h"

namespace holler::line {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr std::string_view kSayHint = "to chat it, put SAY in front";

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

// Whether a line that starts with a verb, but not in capitals, has the look of that command.
bool reads_as_command(Verb verb, std::string_view word, std::string_view rest) {
  const std::string_view first = take_word(rest);
  const bool at_most_one = take_word(rest).empty();
  const bool bare = word.find(';') == std::string_view::npos;
  switch (verb) {
    case Verb::kPublish:
    case Verb::kAuth:
      return true;  // A payload or a password must never fall into the room.
    case Verb::kSubscribe:
    case Verb::kUnsubscribe:
      return !first.empty() && at_most_one && !word.ends_with(';');
    case Verb::kHelp:
      return bare && at_most_one && (first.empty() || find_verb(first) != nullptr);
    case Verb::kPing:
    case Verb::kQuit:
      return bare && first.empty();
    default:
      return false;
  }
}

Refusal parse_attribute(const VerbInfo& info, std::string_view text, Command& command) {
  const bool has_value = text.find('=') != std::string_view::npos;
  const std::string_view key = core::take_until(text, '=');
  const auto is = [&](std::string_view name) { return core::equal_ignoring_case(key, name); };
  const bool publishes = info.shape == Shape::kTopicAndPayload;

  std::string value;
  if (!percent_decode(text, value)) return syntax_error(info, "write a % in a value as %25");
  if (is("escaped") && !has_value && (publishes || info.shape == Shape::kPayload)) {
    command.escaped = true;
    return std::nullopt;
  }
  if (publishes && has_value && core::equal_ignoring_case(key.substr(0, 2), "h.")) {
    std::string name;
    if (!percent_decode(key.substr(2), name)) return syntax_error(info, "write a % as %25");
    return core::append_header(command.headers, {name, value});
  }
  if (is("reply") && has_value && info.verb == Verb::kPublish) {
    if (!command.reply.empty()) return syntax_error(info, "reply is given twice");
    command.reply = std::move(value);
    return core::check_topic(command.reply);
  }
  if (is("timeout") && has_value && info.verb == Verb::kRequest) {
    const auto timeout = core::parse_duration(value);
    if (!timeout) return syntax_error(info, "write the timeout with a unit, as in 250ms or 30s");
    command.timeout = *timeout;
    return std::nullopt;
  }
  return syntax_error(info,
                      fmt::format("there is no attribute {}{} (see HELP {})", core::quote(key),
                                  has_value ? " with a value" : " without a value", info.name));
}

Refusal parse_attributes(const VerbInfo& info, std::string_view text, Command& command) {
  command.has_attributes = true;
  if (text.size() > core::kMaxHeadersSize) {
    return Error{ErrorCode::kTooLong, fmt::format("the attributes of a command may have {} in all",
                                                  core::format_size(core::kMaxHeadersSize))};
  }
  if (text.empty() || text.ends_with(';')) {
    return syntax_error(info, "an attribute must follow the ; with no blank");
  }
  while (!text.empty()) {
    if (auto refusal = parse_attribute(info, core::take_until(text, ';'), command)) return refusal;
  }
  return std::nullopt;
}

// What follows the blank after a word.
std::string_view after_blank(std::string_view rest) { return rest.substr(rest.empty() ? 0 : 1); }

Refusal parse_arguments(const VerbInfo& info, std::string_view rest, Command& command) {
  if (info.shape == Shape::kPayload) {
    command.payload = after_blank(rest);
    return std::nullopt;
  }
  command.argument =
      info.shape == Shape::kWords ? core::trim_blanks(std::exchange(rest, {})) : take_word(rest);
  if (info.shape == Shape::kTopicAndPayload) command.payload = after_blank(std::exchange(rest, {}));

  const bool takes_none = info.shape == Shape::kNothing;
  if (!take_word(rest).empty() || (takes_none && !command.argument.empty())) {
    return syntax_error(info, "there are too many words");
  }
  if (command.argument.empty() && !takes_none && info.shape != Shape::kOptionalWord) {
    return syntax_error(info, "an argument is missing");
  }
  return std::nullopt;
}

}  // namespace

std::string_view take_word(std::string_view& text) {
  const char* end = text.data() + text.size();
  const char* word_begin =
      std::find_if_not(text.data(), end, [](char c) { return core::is_blank(c); });
  const char* word_end = std::find_if(word_begin, end, [](char c) { return core::is_blank(c); });
  text = {word_end, end};
  return {word_begin, word_end};
}

Error syntax_error(const VerbInfo& info, std::string_view problem) {
  return {ErrorCode::kSyntax, fmt::format("{}; usage: {}; {}", problem, info.usage(), kSayHint)};
}

Refusal parse_command(std::string_view line, Command& command) {
  std::string_view rest = line;
  const std::string_view word = take_word(rest);
  const bool slashed = word.starts_with('/');
  std::string_view attributes = word.substr(slashed ? 1 : 0);
  const std::string_view name = core::take_until(attributes, ';');
  const VerbInfo* info = find_verb(name);

  if (info == nullptr && slashed && word.size() > 1 &&
      word.find('/', 1) == std::string_view::npos) {
    return Error{ErrorCode::kSyntax,
                 fmt::format("{} is no command; HELP lists them; {}", core::quote(name), kSayHint)};
  }
  const bool explicit_verb = info != nullptr && (slashed || name == info->name);
  if (info == nullptr || (!explicit_verb && !reads_as_command(info->verb, word, rest))) {
    command.payload = line;
    return std::nullopt;
  }
  if (!explicit_verb && std::ranges::any_of(name, is_upper)) {
    return Error{
        ErrorCode::kAmbiguous,
        fmt::format("for the command, write {}; to chat, write SAY {} ...", info->usage(), name)};
  }

  command.verb = info->verb;
  if (info->verb == Verb::kAuth) {
    return Error{ErrorCode::kAuth, "this broker has no users, so there is no need to log in"};
  }
  if (info->verb == Verb::kReserved) {
    return Error{ErrorCode::kSyntax, fmt::format("{} {}; {}", info->name, info->summary, kSayHint)};
  }
  if (name.size() + (slashed ? 1 : 0) < word.size()) {
    if (auto refusal = parse_attributes(*info, attributes, command)) return refusal;
  }
  return parse_arguments(*info, rest, command);
}

}  // namespace holler::line
