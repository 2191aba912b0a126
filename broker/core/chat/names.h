#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "broker/core/error.h"

// The names under which people and programs are shown. Each is a valid topic, and has no blank, no
// angle bracket and nothing invisible, so that a line cannot be read as that of someone else.
namespace holler::core {

constexpr std::size_t kMaxNickLength = 32;  // In characters.
constexpr std::size_t kMaxNameBytes = 192;  // Of any name.
// A client with no nick and no login is called this, and then the number of its connection.
constexpr std::string_view kLabelPrefix = "guest~";
constexpr std::string_view kDeadLetterLabel = "guest~dead-letter";

Refusal check_nick(std::string_view nick);
// A login may hold what a nick may not. Those bytes are percent-encoded. If that is too long, a
// hash takes the place of its end.
std::string name_of_login(std::string_view login);
// The same for names that differ only in letter case, in how their accents are encoded, or in
// Cyrillic and Greek letters that look like Latin ones.
std::string name_key(std::string_view name);
// For a name from another broker.
bool is_fit_name(std::string_view name);

// The topic of a room as people type it: dev, #dev, Dev and room.dev are all room.dev.
Refusal find_room(std::string_view typed, std::string& topic);

}  // namespace holler::core
