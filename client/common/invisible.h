#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// Characters that look like a blank or like nothing, as in text copied from a web page. The joiners
// U+200C and U+200D do not count, because Persian words and emoji need them.
namespace holler::unicode {

struct InvisibleRange {
  char32_t first;
  char32_t last;
  std::string_view name;
  bool is_space;
};

inline constexpr auto kInvisibles = std::to_array<InvisibleRange>({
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
    {0x2061, 0x2064, "an invisible mathematical operator", false},
    {0x2066, 0x2069, "a direction mark", false},
    {0x3000, 0x3000, "an ideographic space", true},
    {0x3164, 0x3164, "a Hangul filler", true},
    {0xFEFF, 0xFEFF, "a byte-order mark", false},
    {0xFFA0, 0xFFA0, "a Hangul filler", true},
});

struct Invisible {
  std::size_t offset;
  std::size_t size;
  char32_t point;
  std::string_view name;
  bool is_space;

  std::string hex_digits() const {
    std::string digits;
    for (const unsigned shift : {12U, 8U, 4U, 0U}) {
      digits += "0123456789ABCDEF"[point >> shift & 15U];
    }
    return digits;
  }
  // "a no-break space (U+00A0)"
  std::string description() const { return std::string(name) + " (U+" + hex_digits() + ")"; }
};

// Decodes one multi-byte UTF-8 character. 0 if a continuation byte is invalid.
inline char32_t code_point(std::string_view character) {
  char32_t point = static_cast<unsigned char>(character.front()) & (0x7FU >> character.size());
  for (const char next : character.substr(1)) {
    if ((next & 0xC0) != 0x80) return 0;
    point = point << 6U | static_cast<char32_t>(next & 0x3F);
  }
  return point;
}

inline std::optional<Invisible> find_invisible(std::string_view text) {
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    const auto lead = static_cast<unsigned char>(text[offset]);
    const std::size_t size = lead < 0xE0 ? 2 : 3;  // No invisible character is longer.
    if (lead < 0xC2 || lead > 0xEF || text.size() - offset < size) continue;
    const char32_t point = code_point(text.substr(offset, size));
    for (const InvisibleRange& range : kInvisibles) {
      if (point < range.first || point > range.last) continue;
      return Invisible{offset, size, point, range.name, range.is_space};
    }
  }
  return std::nullopt;
}

}  // namespace holler::unicode
