#pragma once

#include <string>
#include <string_view>

// Names and keys may be any bytes, where the rest of the broker expects words.
namespace holler::engine {

// With blanks, invisible characters and what is not printable as %XX. A queue is known by this, and
// found by either.
std::string shown_name(std::string_view name);

// The same with invisible characters left as they are, which is how version 0.1.0 stored a name.
std::string former_shown_name(std::string_view name);

// The key if it is a topic, and otherwise a topic that resembles it.
std::string as_topic(std::string_view key);

// Whether subscribers can get it.
bool is_public_topic(std::string_view key);

// For a TopicMap that has only such patterns: every word is marked, so that none is empty or
// hidden. An empty key has no words.
void spell_out(std::string_view key, bool is_pattern, std::string& spelled);

// A key that is no public topic, as one that the same valid patterns match. It must not be empty.
std::string with_stand_ins(std::string_view key);

}  // namespace holler::engine
