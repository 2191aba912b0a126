#pragma once

#include <string>
#include <string_view>

#include "broker/core/error.h"
#include "broker/core/limits.h"
#include "broker/protocols/line/verbs.h"

namespace holler::line {

// A parsed line. The views point into it.
struct Command {
  Verb verb = Verb::kChat;
  std::string_view argument;  // The topic, pattern or words.
  std::string_view payload;   // As written; for chat, the whole line.
  bool has_attributes = false;
  bool escaped = false;
  std::string headers;
  std::string reply;
  core::Duration timeout = core::kDefaultRequestTimeout;
};

// Fills in a fresh `command`. An error quotes no payload and no password.
core::Refusal parse_command(std::string_view line, Command& command);

// Removes and returns the next run of bytes that are not blanks.
std::string_view take_word(std::string_view& text);

// The usage of a verb, after what was wrong.
core::Error syntax_error(const VerbInfo& info, std::string_view problem);

}  // namespace holler::line
