#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace holler {

// Moves the byte that two hex digits at the start of `text` stand for to `bytes`, or returns false.
inline bool take_hex_byte(std::string_view& text, std::string& bytes) {
  unsigned char byte = 0;
  const char* begin = text.data();
  if (text.size() < 2 || std::from_chars(begin, begin + 2, byte, 16).ptr != begin + 2) return false;
  bytes += static_cast<char>(byte);
  text.remove_prefix(2);
  return true;
}

// Decodes %HH, as in a URL. Nothing if a percent sign lacks its two hex digits.
inline std::optional<std::string> percent_decode(std::string_view text) {
  std::string bytes;
  for (auto at = text.find('%'); at != std::string_view::npos; at = text.find('%')) {
    bytes.append(text.substr(0, at));
    text.remove_prefix(at + 1);
    if (!take_hex_byte(text, bytes)) return std::nullopt;
  }
  bytes.append(text);
  return bytes;
}

}  // namespace holler
