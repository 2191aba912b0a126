#include "broker/protocols/line/codec/command.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>
#include <variant>

#include "broker/core/limits.h"
#include "broker/core/message/message.h"
#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "client/common/invisible.h"
#include "client/common/percent.h"

namespace holler::line {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr std::string_view kSayHint = "to chat it, put SAY in front";

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

// Whether a line that starts with a verb, but not in capitals, is meant as that command.
bool reads_as_command(Verb verb, std::string_view word, std::string_view rest) {
  const std::string_view first = take_word(rest);
  const bool has_at_most_one_argument = take_word(rest).empty();
  const bool has_no_attributes = word.find(';') == std::string_view::npos;
  switch (verb) {
    case Verb::kPublish:
    case Verb::kAuth:
      return true;  // A payload or a password must never be taken for chat.
    case Verb::kSubscribe:
    case Verb::kUnsubscribe:
      return !first.empty() && has_at_most_one_argument && !word.ends_with(';');
    case Verb::kHelp: {
      const VerbInfo* subject = find_verb(first);  // "help me" is chat.
      return has_no_attributes && has_at_most_one_argument &&
             (first.empty() || (subject != nullptr && !subject->needs_slash));
    }
    case Verb::kPing:
    case Verb::kQuit:
      return has_no_attributes && first.empty();
    default:
      return false;
  }
}

// Refuses an invisible character. The error quotes nothing, since a password or a payload may
// follow the character.
Refusal check_no_invisible(std::string_view words) {
  const auto invisible = unicode::find_invisible(words);
  if (!invisible) return std::nullopt;
  return Error{ErrorCode::kSyntax,
               fmt::format("this command has {}; remove it, or type a plain blank; {}",
                           invisible->description(), kSayHint)};
}

std::string with_plain_blanks(std::string_view text) {
  std::string plain;
  while (const auto invisible = unicode::find_invisible(text)) {
    plain.append(text.substr(0, invisible->offset)).append(" ");
    text.remove_prefix(invisible->offset + invisible->size);
  }
  return plain.append(text);
}

// Refuses a line that would be a command if its invisible characters were blanks, as one that is
// copied from a web page. It would otherwise be sent as chat.
Refusal check_for_hidden_command(std::string_view line, std::string_view word, Command& command,
                                 Author author) {
  if (!unicode::find_invisible(word)) return std::nullopt;
  const std::string plain = with_plain_blanks(line.substr(0, core::kMaxHeadersSize));
  Command intended;
  if (!parse_command(plain, intended, author) && intended.verb == Verb::kChat) return std::nullopt;
  command.verb = intended.verb;  // A client that has not logged in is told only of AUTH's errors.
  return check_no_invisible(word);
}

// For a line whose first word is no verb. It is chat, unless it was meant as a command.
Refusal parse_without_verb(std::string_view line, std::string_view word, Command& command,
                           Author author) {
  if (auto refusal = check_for_hidden_command(line, word, command, author)) return refusal;
  if (word.starts_with('/') && word.size() > 1 && word.find('/', 1) == std::string_view::npos) {
    word.remove_prefix(1);
    return Error{ErrorCode::kSyntax,
                 fmt::format("{} is no command; HELP lists them; {}",
                             core::quote(core::take_until(word, ';')), kSayHint)};
  }
  command.payload = line;
  return std::nullopt;
}

// The arguments that may not have an invisible character. Topics and names are checked where they
// are used, and a password may have one.
std::string_view visible_only_arguments(const Command& command) {
  std::string_view words = command.argument;
  switch (command.verb) {
    case Verb::kMode:
    case Verb::kHelp:
    case Verb::kAck:
    case Verb::kNack:
    case Verb::kTouch:
      return words;
    case Verb::kAuth:
      return take_word(words);
    case Verb::kPeek:
    case Verb::kJob:
    case Verb::kRetry:
    case Verb::kDelete:
      return command.second_argument;
    default:
      return {};
  }
}

// A Unicode space, typed for a blank, would join the first argument to the last attribute's value.
Refusal check_no_space_in(std::string_view attributes) {
  while (const auto invisible = unicode::find_invisible(attributes)) {
    if (invisible->is_space) {
      return Error{ErrorCode::kSyntax,
                   fmt::format("an attribute has {}; type a plain blank, or percent-encode it; {}",
                               invisible->description(), kSayHint)};
    }
    attributes.remove_prefix(invisible->offset + invisible->size);
  }
  return std::nullopt;
}

using Field = std::variant<bool Attributes::*, std::optional<std::string> Attributes::*,
                           std::optional<std::uint64_t> Attributes::*,
                           std::optional<core::Duration> Attributes::*>;

constexpr auto kFields = std::to_array<std::pair<std::string_view, Field>>({
    {"reply=", &Attributes::reply},
    {"id=", &Attributes::id},
    {"key=", &Attributes::key},
    {"priority=", &Attributes::priority},
    {"attempts=", &Attributes::attempts},
    {"max=", &Attributes::max},
    {"prefetch=", &Attributes::prefetch},
    {"count=", &Attributes::count},
    {"last=", &Attributes::last},
    {"after=", &Attributes::after},
    {"timeout=", &Attributes::timeout},
    {"delay=", &Attributes::delay},
    {"backoff=", &Attributes::backoff},
    {"deadline=", &Attributes::deadline},
    {"ttl=", &Attributes::ttl},
    {"age=", &Attributes::age},
    {"memory", &Attributes::memory},
    {"temporary", &Attributes::temporary},
    {"dead", &Attributes::dead},
    {"error=", &Attributes::error},
    {"state=", &Attributes::state},
    {"page=", &Attributes::page},
    {"require-queue", &Attributes::require_queue},
    {"outcome", &Attributes::outcome},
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

// The verb's own spelling of an attribute, or empty if the verb does not take it.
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
  const auto value = percent_decode(text);
  if (!value) return syntax_error(info, "write a % in a value as %25");
  if (attribute == "escaped") {
    command.escaped = true;
    return std::nullopt;
  }
  if (attribute == "h.=") {
    const auto name = percent_decode(key.substr(2));
    if (!name) return syntax_error(info, "write a % as %25");
    return core::append_header(command.headers, {*name, *value});
  }
  const Field field =
      std::ranges::find(kFields, attribute, [](const auto& entry) { return entry.first; })->second;
  const char* problem =
      std::visit([&](auto member) { return assign((*command.attributes).*member, *value); }, field);
  if (problem != nullptr) return syntax_error(info, fmt::format("{} {}", key, problem));
  return attribute == "reply=" ? core::check_topic(*value) : std::nullopt;
}

Refusal parse_attributes(const VerbInfo& info, std::string_view text, Command& command) {
  command.attributes.emplace();
  if (text.size() > core::kMaxHeadersSize) {
    return Error{ErrorCode::kTooLong, fmt::format("the attributes of a command may have {} in all",
                                                  core::format_size(core::kMaxHeadersSize))};
  }
  if (auto refusal = check_no_space_in(text)) return refusal;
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

bool starts_with_attribute(const VerbInfo& info, std::string_view word) {
  word = core::take_until(word, ';');
  const std::size_t equals = word.find('=');
  return !find_attribute(info, word.substr(0, equals), equals != std::string_view::npos).empty();
}

// Some of the words may be attributes in the wrong place.
Error too_many_words(const VerbInfo& info, std::string_view words) {
  std::string attributes;
  for (std::string_view word = take_word(words); !word.empty(); word = take_word(words)) {
    if (word.starts_with(';')) word.remove_prefix(1);
    if (starts_with_attribute(info, word)) attributes.append(";").append(word);
  }
  if (attributes.empty()) return syntax_error(info, "there are too many words");
  return syntax_error(info, fmt::format("attributes go right after the verb, as in {}",
                                        core::quote((info.needs_slash ? "/" : "") +
                                                    std::string(info.name) + attributes)));
}

Refusal parse_arguments(const VerbInfo& info, std::string_view rest, Command& command) {
  const std::string_view words = rest;
  if (info.shape == Shape::kPayload) {
    command.payload = after_blank(rest);
    return std::nullopt;
  }
  const bool takes_all = info.shape == Shape::kWords || info.shape == Shape::kOptionalWords;
  command.argument = takes_all ? core::trim_blanks(std::exchange(rest, {})) : take_word(rest);
  // It is a valid topic, but a publish to it would be lost without a word.
  if (command.argument.starts_with(';') &&
      starts_with_attribute(info, command.argument.substr(1))) {
    return too_many_words(info, command.argument);
  }
  if (info.shape == Shape::kTopicAndPayload) command.payload = after_blank(std::exchange(rest, {}));
  if (info.shape == Shape::kTwoWords || info.shape == Shape::kWordAndOptional) {
    command.second_argument = take_word(rest);
  }

  const bool takes_none = info.shape == Shape::kNothing;
  if (!take_word(rest).empty() || (takes_none && !command.argument.empty())) {
    return check_no_invisible(words).value_or(too_many_words(info, words));
  }
  const bool is_optional =
      info.shape == Shape::kOptionalWord || info.shape == Shape::kOptionalWords;
  if ((command.argument.empty() && !takes_none && !is_optional) ||
      (command.second_argument.empty() && info.shape == Shape::kTwoWords)) {
    return check_no_invisible(words).value_or(syntax_error(info, "an argument is missing"));
  }
  return check_no_invisible(visible_only_arguments(command));
}

}  // namespace

std::string_view take_word(std::string_view& text) {
  const char* end = text.data() + text.size();
  const char* word_begin = text.data();
  while (word_begin != end && core::is_blank(*word_begin)) ++word_begin;
  const char* word_end = word_begin;
  // For speed: the first comparison alone decides for nearly every byte.
  while (word_end != end && (*word_end > ' ' || !core::is_blank(*word_end))) ++word_end;
  text = {word_end, end};
  return {word_begin, word_end};
}

Error syntax_error(const VerbInfo& info, std::string_view problem) {
  return {ErrorCode::kSyntax, fmt::format("{}; usage: {}; {}", problem, info.usage(), kSayHint)};
}

Refusal parse_command(std::string_view line, Command& command, Author author) {
  std::string_view rest = line;
  const std::string_view word = take_word(rest);
  const bool has_slash = word.starts_with('/');
  std::string_view attributes = word.substr(has_slash ? 1 : 0);
  const std::string_view name = core::take_until(attributes, ';');
  const VerbInfo* info = find_verb(name);
  if (info == nullptr || (info->needs_slash && !has_slash)) {
    return parse_without_verb(line, word, command, author);
  }

  const bool is_explicit = has_slash || name == info->name;
  if (!is_explicit && (author == Author::kPerson ? info->verb != Verb::kAuth
                                                 : !reads_as_command(info->verb, word, rest))) {
    command.payload = line;
    return std::nullopt;
  }
  if (!is_explicit && std::ranges::any_of(name, is_upper)) {
    return Error{
        ErrorCode::kAmbiguous,
        fmt::format("for the command, write {}; to chat, write SAY {} ...", info->usage(), name)};
  }

  command.verb = info->verb;
  if (name.size() + (has_slash ? 1 : 0) < word.size()) {
    // An error would quote the attributes, which may be the password.
    if (info->verb == Verb::kAuth) return syntax_error(*info, "it takes no attributes");
    if (auto refusal = parse_attributes(*info, attributes, command)) return refusal;
  }
  return parse_arguments(*info, rest, command);
}

}  // namespace holler::line
