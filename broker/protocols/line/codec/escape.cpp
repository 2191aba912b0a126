#include "broker/protocols/line/codec/escape.h"

#include <algorithm>
#include <array>

#include "broker/core/text/text.h"
#include "client/common/percent.h"

namespace holler::line {
namespace {

char* write_hex(char c, std::string_view digits, char* out) {
  const auto byte = static_cast<unsigned char>(c);
  *out++ = digits[byte / 16];
  *out++ = digits[byte % 16];
  return out;
}

// How many bytes the one at `at` becomes: 1, 2 or 4.
std::size_t escaped_width(std::string_view payload, std::size_t at) {
  const auto byte = static_cast<unsigned char>(payload[at]);
  if (byte == '\\' || byte == '\n' || byte == '\r') return 2;
  if ((byte < 0x20 && byte != '\t') || byte == 0x7F || byte == 0xFF) return 4;
  const auto starts_c1 = [&](std::size_t lead) {
    return payload[lead] == '\xC2' && lead + 1 < payload.size() &&
           (payload[lead + 1] & 0xE0) == 0x80;
  };
  return byte >= 0x80 && (starts_c1(at) || (at > 0 && starts_c1(at - 1))) ? 4 : 1;
}

char letter_for(char c) {
  if (c == '\n') return 'n';
  return c == '\r' ? 'r' : c;
}

bool is_unreserved(char c) {
  return core::is_letter(c) || (c >= '0' && c <= '9') || c == '.' || c == '_' || c == '~' ||
         c == '-';
}

}  // namespace

std::size_t escaped_size(std::string_view payload) {
  std::size_t size = 0;
  for (std::size_t at = 0; at < payload.size(); ++at) size += escaped_width(payload, at);
  return size;
}

char* write_escaped(std::string_view payload, char* out) {
  for (std::size_t at = 0; at < payload.size(); ++at) {
    const std::size_t size = escaped_width(payload, at);
    if (size > 1) *out++ = '\\';
    if (size == 4) {
      *out++ = 'x';
      out = write_hex(payload[at], "0123456789abcdef", out);
    } else {
      *out++ = letter_for(payload[at]);
    }
  }
  return out;
}

std::string escape_to_utf8(std::string_view payload) {
  std::string text;
  while (!payload.empty()) {
    const char first = payload.front();
    const std::size_t size = core::printable_character_size(payload);
    std::array<char, 4> escape{'\\', 'x'};
    if (size > 1) {
      text += payload.substr(0, size);
    } else if (static_cast<unsigned char>(first) < 0x80) {
      text.append(escape.data(), write_escaped({&first, 1}, escape.data()));
    } else {
      text.append(escape.data(), write_hex(first, "0123456789abcdef", &escape[2]));
    }
    payload.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return text;
}

bool is_plain_utf8(std::string_view payload) {
  while (!payload.empty()) {
    if (!core::is_printable(core::take_until(payload, '\t'))) return false;
  }
  return true;
}

bool unescape(std::string_view text, std::string& payload) {
  constexpr std::string_view kLetters = "\\nrt";
  constexpr std::string_view kMeanings = "\\\n\r\t";
  payload.clear();
  for (auto at = text.find('\\'); at != std::string_view::npos; at = text.find('\\')) {
    payload.append(text.substr(0, at));
    text.remove_prefix(at + 1);
    if (text.empty()) return false;
    const char letter = text.front();
    text.remove_prefix(1);
    if (const std::size_t known = kLetters.find(letter); known != std::string_view::npos) {
      payload += kMeanings[known];
    } else if (letter != 'x' || !take_hex_byte(text, payload)) {
      return false;
    }
  }
  payload.append(text);
  return true;
}

std::size_t percent_encoded_size(std::string_view value) {
  return 3 * value.size() -
         2 * static_cast<std::size_t>(std::ranges::count_if(value, is_unreserved));
}

char* write_percent_encoded(std::string_view value, char* out) {
  for (const char c : value) {
    *out++ = is_unreserved(c) ? c : '%';
    if (!is_unreserved(c)) out = write_hex(c, "0123456789ABCDEF", out);
  }
  return out;
}

}  // namespace holler::line
