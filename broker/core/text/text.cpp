#include "broker/core/text/text.h"

#include <algorithm>
#include <array>

#include "client/common/invisible.h"

namespace holler::core {

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, to_lower, to_lower);
}

std::string_view trim_blanks(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::size_t printable_character_size(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t size = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (text.size() < size) return 0;
  const char32_t point = unicode::code_point(text.substr(0, size));
  // Below these are the C1 controls and the overlong forms.
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0xA0, 0x800, 0x10000};
  const bool surrogate = point >= 0xD800 && point <= 0xDFFF;
  return point >= kLeast[size] && point <= 0x10FFFF && !surrogate ? size : 0;
}

bool is_printable(std::string_view text) {
  while (!text.empty()) {
    const std::size_t size = printable_character_size(text);
    if (size == 0) return false;
    text.remove_prefix(size);
  }
  return true;
}

std::string printable_lines(std::string_view text, std::size_t max_size) {
  std::string lines;
  text = text.substr(0, 2 * max_size + 4);  // Enough even if every other byte is a CR.
  while (!text.empty()) {
    const std::size_t size = text.front() == '\n' ? 1 : printable_character_size(text);
    if (lines.size() + std::max<std::size_t>(size, 1) > max_size) break;
    if (size > 0) {
      lines += text.substr(0, size);
    } else if (text.front() != '\r') {
      lines += text.front() == '\t' ? ' ' : '?';
    }
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return lines;
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 300;
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string quoted = "\"";
  while (!text.empty() && quoted.size() < kLongest) {
    const std::size_t size = printable_character_size(text);
    const auto byte = static_cast<unsigned char>(text.front());
    if (size == 0) {
      quoted.append({'\\', 'x', kHex[byte / 16], kHex[byte % 16]});
    } else if (const auto invisible = unicode::find_invisible(text.substr(0, size))) {
      quoted.append("\\u").append(invisible->hex_digits());
    } else {
      if (byte == '"' || byte == '\\') quoted += '\\';
      quoted += text.substr(0, size);
    }
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return quoted + (text.empty() ? "\"" : "...\"");
}

}  // namespace holler::core
