#include "broker/protocols/line/command.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>
#include <variant>

#include "broker/core/limits.h"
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

// As in a command copied from a web page, which would otherwise go to the room.
bool is_verb_before_no_break_space(std::string_view word) {
  const std::size_t size = word.find("\u00A0");
  const VerbInfo* info = size == std::string_view::npos ? nullptr : find_verb(word.substr(0, size));
  return info != nullptr && (word.starts_with(info->name) || info->verb == Verb::kPublish ||
                             info->verb == Verb::kAuth);
}

using Settings = Command::Settings;
using Field = std::variant<bool Settings::*, std::optional<std::string> Settings::*,
                           std::optional<std::uint64_t> Settings::*,
                           std::optional<core::Duration> Settings::*>;

constexpr auto kFields = std::to_array<std::pair<std::string_view, Field>>({
    {"reply=", &Settings::reply},       {"id=", &Settings::id},
    {"key=", &Settings::key},           {"priority=", &Settings::priority},
    {"attempts=", &Settings::attempts}, {"max=", &Settings::max},
    {"prefetch=", &Settings::prefetch}, {"count=", &Settings::count},
    {"last=", &Settings::last},         {"after=", &Settings::after},
    {"timeout=", &Settings::timeout},   {"delay=", &Settings::delay},
    {"backoff=", &Settings::backoff},   {"deadline=", &Settings::deadline},
    {"ttl=", &Settings::ttl},           {"age=", &Settings::age},
    {"memory", &Settings::memory},      {"temporary", &Settings::temporary},
    {"dead", &Settings::dead},
});

// Each returns what is wrong with the value, or null.

const char* assign(bool& flag, std::string_view /*value*/) {
  flag = true;
  return nullptr;
}

template <class T>
const char* assign(std::optional<T>& field, std::string_view value) {
  if (field) return "is given twice";
  if constexpr (std::is_same_v<T, std::string>) {
    field = value;
    return value.empty() ? "is empty" : nullptr;
  } else if constexpr (std::is_same_v<T, core::Duration>) {
    field = core::parse_duration(value);
    return field ? nullptr : "takes a time with its unit, as in 250ms or 30s";
  } else {
    field = core::parse_number(value);
    return field ? nullptr : "takes a whole number";
  }
}

// The verb's own spelling of an attribute, or nothing if it has no such.
std::string_view find_attribute(const VerbInfo& info, std::string_view key, bool has_value) {
  for (std::string_view known = info.attributes; !known.empty();) {
    const std::string_view word = take_word(known);
    const std::string_view name = word.substr(0, word.find('='));
    if (word.ends_with('=') == has_value &&
        core::equal_ignoring_case(name, name == "h." ? key.substr(0, 2) : key)) {
      return word;
    }
  }
  return {};
}

Refusal parse_attribute(const VerbInfo& info, std::string_view text, Command& command) {
  const bool has_value = text.find('=') != std::string_view::npos;
  const std::string_view key = core::take_until(text, '=');
  const std::string_view attribute = find_attribute(info, key, has_value);
  if (attribute.empty()) {
    return syntax_error(
        info, fmt::format("there is no attribute {} {} a value (see HELP {})", core::quote(key),
                          has_value ? "with" : "without", info.name));
  }
  std::string value;
  if (!percent_decode(text, value)) return syntax_error(info, "write a % in a value as %25");
  if (attribute == "escaped") {
    command.escaped = true;
    return std::nullopt;
  }
  if (attribute == "h.=") {
    std::string name;
    if (!percent_decode(key.substr(2), name)) return syntax_error(info, "write a % as %25");
    return core::append_header(command.headers, {name, value});
  }
  const Field field =
      std::ranges::find(kFields, attribute, [](const auto& entry) { return entry.first; })->second;
  const char* problem =
      std::visit([&](auto member) { return assign((*command.settings).*member, value); }, field);
  if (problem != nullptr) return syntax_error(info, fmt::format("{} {}", key, problem));
  return attribute == "reply=" ? core::check_topic(value) : std::nullopt;
}

Refusal parse_attributes(const VerbInfo& info, std::string_view text, Command& command) {
  command.settings.emplace();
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

// Some of the words may be attributes in the wrong place.
Error too_many_words(const VerbInfo& info, std::string_view words) {
  std::string attributes;
  for (std::string_view word = take_word(words); !word.empty(); word = take_word(words)) {
    const std::size_t equals = word.find('=');
    if (!find_attribute(info, word.substr(0, equals), equals != std::string_view::npos).empty()) {
      attributes.append(";").append(word);
    }
  }
  if (attributes.empty()) return syntax_error(info, "there are too many words");
  return syntax_error(info, fmt::format("attributes go right after the verb, as in {}",
                                        core::quote(std::string(info.name) + attributes)));
}

Refusal parse_arguments(const VerbInfo& info, std::string_view rest, Command& command) {
  const std::string_view words = rest;
  if (info.shape == Shape::kPayload) {
    command.payload = after_blank(rest);
    return std::nullopt;
  }
  command.argument =
      info.shape == Shape::kWords ? core::trim_blanks(std::exchange(rest, {})) : take_word(rest);
  if (info.shape == Shape::kTopicAndPayload) command.payload = after_blank(std::exchange(rest, {}));
  if (info.shape == Shape::kTwoWords || info.shape == Shape::kWordAndOptional) {
    command.second_argument = take_word(rest);
  }

  const bool takes_none = info.shape == Shape::kNothing;
  if (!take_word(rest).empty() || (takes_none && !command.argument.empty())) {
    return too_many_words(info, words);
  }
  if ((command.argument.empty() && !takes_none && info.shape != Shape::kOptionalWord) ||
      (command.second_argument.empty() && info.shape == Shape::kTwoWords)) {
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
  if (info == nullptr && is_verb_before_no_break_space(name)) {
    return Error{ErrorCode::kSyntax,
                 fmt::format("a no-break space follows the verb; type a plain one; {}", kSayHint)};
  }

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
  if (name.size() + (slashed ? 1 : 0) < word.size()) {
    // They would be quoted, and may be the password.
    if (info->verb == Verb::kAuth) return syntax_error(*info, "it takes no attributes");
    if (auto refusal = parse_attributes(*info, attributes, command)) return refusal;
  }
  return parse_arguments(*info, rest, command);
}

}  // namespace holler::line
