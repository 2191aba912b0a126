#include "client/cli/output/text.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>
#include <climits>
#include <clocale>
#include <cwchar>
#include <cwctype>

namespace holler::cli {
namespace {

struct Character {
  std::size_t size = 1;
  bool valid = false;
  bool control = false;
  wchar_t code = 0;
};

Character first_character(std::string_view bytes) {
  const auto byte = static_cast<unsigned char>(bytes.front());
  if (byte < 0x80)
    return {.valid = true, .control = (byte < ' ' && byte != '\t') || byte == 0x7F, .code = byte};
  wchar_t code = 0;
  std::mbstate_t state{};
  const std::size_t size = std::mbrtowc(&code, bytes.data(), bytes.size(), &state);
  // glibc decodes past the end of Unicode.
  if (size > bytes.size() || code > 0x10FFFF) return {};
  return {.size = size,
          .valid = true,
          .control = std::iswcntrl(static_cast<wint_t>(code)) != 0,
          .code = code};
}

std::string escape(char byte) {
  if (byte == '\n') return "\\n";
  if (byte == '\r') return "\\r";
  return fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
}

}  // namespace

void use_utf8() { std::setlocale(LC_CTYPE, "C.UTF-8"); }

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const Character next = first_character(bytes);
    if (!next.valid) return false;
    bytes.remove_prefix(next.size);
  }
  return true;
}

std::string printable(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const Character next = first_character(bytes);
    for (const char byte : bytes.substr(0, next.size)) {
      if (next.valid && !next.control) {
        text += byte;
      } else {
        text += escape(byte);
      }
    }
    bytes.remove_prefix(next.size);
  }
  return text;
}

std::string in_lower_case(std::string_view text) {
  std::string lower;
  while (!text.empty()) {
    const Character next = first_character(text);
    std::array<char, MB_LEN_MAX> bytes{};
    std::mbstate_t state{};
    const auto small = static_cast<wchar_t>(std::towlower(static_cast<wint_t>(next.code)));
    next.valid ? lower.append(bytes.data(), std::wcrtomb(bytes.data(), small, &state))
               : lower.append(text.substr(0, next.size));
    text.remove_prefix(next.size);
  }
  return lower;
}

std::string base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');  // OpenSSL also writes the terminator.
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

}  // namespace holler::cli
