#include "broker/core/text.h"

#include <algorithm>
#include <array>

namespace holler::core {
namespace {

struct InvisibleRange {
  char32_t first;
  char32_t last;
  std::string_view name;
  bool is_space;
};

constexpr auto kInvisibles = std::to_array<InvisibleRange>({
    {0x00A0, 0x00A0, "a no-break space", true},
    {0x00AD, 0x00AD, "a soft hyphen", false},
    {0x061C, 0x061C, "a direction mark", false},
    {0x1680, 0x1680, "an Ogham space", true},
    {0x2000, 0x200A, "a typographic space", true},
    {0x200B, 0x200B, "a zero-width space", false},
    {0x200E, 0x200F, "a direction mark", false},
    {0x2028, 0x2028, "a line separator", true},
    {0x2029, 0x2029, "a paragraph separator", true},
    {0x202A, 0x202E, "a direction mark", false},
    {0x202F, 0x202F, "a narrow no-break space", true},
    {0x205F, 0x205F, "a mathematical space", true},
    {0x2060, 0x2060, "a word joiner", false},
    {0x2066, 0x2069, "a direction mark", false},
    {0x3000, 0x3000, "an ideographic space", true},
    {0xFEFF, 0xFEFF, "a byte-order mark", false},
});

// Of a whole character of more than one byte.
char32_t code_point(std::string_view character) {
  char32_t point = static_cast<unsigned char>(character.front()) & (0x7FU >> character.size());
  for (const char next : character.substr(1))
    point = point << 6U | static_cast<char32_t>(next & 0x3F);
  return point;
}

std::string four_hex_digits(char32_t point) {
  std::string digits;
  for (const unsigned shift : {12U, 8U, 4U, 0U}) digits += "0123456789ABCDEF"[point >> shift & 15U];
  return digits;
}

}  // namespace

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
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
  }
  const char32_t point = code_point(text.substr(0, size));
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

std::string Invisible::description() const {
  return std::string(name).append(" (U+").append(four_hex_digits(point)).append(")");
}

std::optional<Invisible> find_invisible(std::string_view text) {
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    if (static_cast<unsigned char>(text[offset]) < 0xC2) continue;  // ASCII, or a continuation.
    const std::size_t size = printable_character_size(text.substr(offset));
    if (size == 0) continue;
    const char32_t point = code_point(text.substr(offset, size));
    for (const InvisibleRange& range : kInvisibles) {
      if (point < range.first || point > range.last) continue;
      return Invisible{offset, size, point, range.name, range.is_space};
    }
  }
  return std::nullopt;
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
    } else if (const auto invisible = find_invisible(text.substr(0, size))) {
      quoted.append("\\u").append(four_hex_digits(invisible->point));
    } else {
      if (byte == '"' || byte == '\\') quoted += '\\';
      quoted += text.substr(0, size);
    }
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return quoted + (text.empty() ? "\"" : "...\"");
}

}  // namespace holler::core
