#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace holler::core {

constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

bool equal_ignoring_case(std::string_view a, std::string_view b);
std::string_view trim_blanks(std::string_view text);

// Removes and returns what precedes the first `separator`, or everything if there is none.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(taken.size() < text.size() ? taken.size() + 1 : taken.size());
  return taken;
}

// The size of the character that `text` starts with; 0 if it is a control or not UTF-8.
std::size_t printable_character_size(std::string_view text);
bool is_printable(std::string_view text);
// At most `max_size` bytes of the text, with a blank for each tab, no CR, and a ? for each other
// byte that is neither printable nor a line feed.
std::string printable_lines(std::string_view text, std::size_t max_size);

// A user's text in quotes, shortened and made safe for a log or an error.
std::string quote(std::string_view text);

}  // namespace holler::core
