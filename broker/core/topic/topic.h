#pragma once

#include <string_view>

#include "broker/core/error.h"

namespace holler::core {

constexpr std::string_view kRoom = "room";
constexpr std::string_view kReplyPrefix = "_reply.";
constexpr std::string_view kDeadSuffix = ".dead";  // Of a queue's name.

Refusal check_topic(std::string_view topic);
Refusal check_pattern(std::string_view pattern);

// The same, but these allow invisible characters, which a store from version 0.1.0 may hold.
Refusal check_stored_topic(std::string_view topic);
Refusal check_stored_pattern(std::string_view pattern);

inline bool has_wildcard(std::string_view pattern) {
  return pattern.find_first_of("*#") != std::string_view::npos;
}

// The broker's own topics, such as those that carry replies.
inline bool is_internal(std::string_view topic) { return topic.starts_with('_'); }

inline bool is_hidden_from_wildcards(std::string_view topic) {
  return is_internal(topic) || topic == kRoom;
}

// Tests one pair. TopicMap does the same for many patterns at once.
bool matches(std::string_view pattern, std::string_view topic);

// The same, with nothing hidden from wildcards.
bool words_match(std::string_view pattern, std::string_view topic);

// True only if `wide` matches every topic that `narrow` does.
bool covers(std::string_view wide, std::string_view narrow);

// Whether some topic matches both patterns.
bool overlap(std::string_view a, std::string_view b);

}  // namespace holler::core
