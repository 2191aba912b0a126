#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/error.h"
#include "broker/core/text/units.h"
#include "broker/protocols/line/codec/verbs.h"

namespace holler::line {

// The values of a command's attributes, which follow its verb as in PUBLISH;delay=5s.
struct Attributes {
  std::optional<std::string> reply, id, key, error, state, page;
  std::optional<std::uint64_t> priority, attempts, max, prefetch, count, last, after;
  std::optional<core::Duration> timeout, delay, backoff, deadline, ttl, age;
  bool memory = false, temporary = false, dead = false, require_queue = false, outcome = false;
};

// A parsed line. The views point into it.
struct Command {
  Verb verb = Verb::kChat;
  std::string_view argument;  // The topic, pattern or words.
  std::string_view second_argument;
  std::string_view payload;  // As written; for chat, the whole line.
  bool escaped = false;
  std::string headers;

  std::optional<Attributes> attributes;  // Set if there is any attribute.

  std::string_view reply() const {
    return attributes && attributes->reply ? *attributes->reply : std::string_view();
  }
  bool has_payload() const {
    return verb == Verb::kPublish || verb == Verb::kChat || verb == Verb::kSay ||
           verb == Verb::kRequest;
  }
};

// Who has written a line. For a person, who has taken a nick, no ordinary sentence is a command.
enum class Author : std::uint8_t { kAnyone, kPerson };

// Fills in a fresh `command`. An error quotes no payload and no password.
core::Refusal parse_command(std::string_view line, Command& command,
                            Author author = Author::kAnyone);

// Removes and returns the next run of bytes that are not blanks.
std::string_view take_word(std::string_view& text);

// An error that states the problem and then the verb's usage.
core::Error syntax_error(const VerbInfo& info, std::string_view problem);

}  // namespace holler::line
