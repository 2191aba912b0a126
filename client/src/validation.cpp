#include "client/src/validation.h"

#include <array>
#include <bit>

#include "client/common/invisible.h"
#include "client/common/token.h"
#include "holler/error.h"

namespace holler::detail {
namespace {

constexpr std::size_t kLongestName = 255;

// The size of the first character, or 0 if that is a control character or is not UTF-8.
std::size_t printable_size(std::string_view text) {
  // By size. A smaller code point is an overlong encoding or a C1 control.
  constexpr std::array<char32_t, 5> kSmallest{0, 0, 0xA0, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead >= ' ' && lead <= '~') return 1;
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return 0;
  const char32_t point = unicode::code_point(text.substr(0, size));
  const bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
  return point >= kSmallest[size] && point <= 0x10FFFF && !is_surrogate ? size : 0;
}

std::size_t printable_prefix(std::string_view text) {
  std::size_t end = 0;
  while (end < text.size()) {
    const std::size_t size = printable_size(text.substr(end));
    if (size == 0) break;
    end += size;
  }
  return end;
}

bool is_name(std::string_view text) {
  return text.size() <= kLongestName && printable_prefix(text) == text.size();
}

[[noreturn]] void refuse(std::string_view topic, std::string_view why) {
  throw Error(Error::kBadTopic,
              '"' + std::string(topic.substr(0, kLongestName)) + "\" " + std::string(why));
}

}  // namespace

void check_pattern(std::string_view pattern) {
  if (!is_name(pattern)) refuse(pattern, "is not up to 255 bytes of printable UTF-8");
}

void check_topic(std::string_view topic) {
  check_pattern(topic);
  if (const auto invisible = unicode::find_invisible(topic)) {
    refuse(topic, "has " + invisible->description() + "; remove it");
  }
  constexpr std::string_view kEmptyWord = "has an empty word; write it like orders.new";
  char previous = '.';
  for (const char c : topic) {
    if (c == '*' || c == '#') refuse(topic, "has a wildcard, which only a subscription may have");
    if (c == ' ') refuse(topic, "has a blank; write it like orders.new");
    if (c == '.' && previous == '.') refuse(topic, kEmptyWord);
    previous = c;
  }
  if (previous == '.') refuse(topic, kEmptyWord);
}

void check_headers(const Headers& headers, std::size_t max_headers) {
  constexpr std::size_t kOverhead = 3;
  std::size_t size = 0;
  for (const auto& [name, value] : headers) {
    if (name.empty() || !is_name(name)) {
      throw Error(Error::kSyntax, "name each header with 1 to 255 bytes of printable UTF-8");
    }
    size += kOverhead + name.size() + value.size();
  }
  if (size > max_headers) {
    throw Error(Error::kTooLong, "these headers have " + std::to_string(size) +
                                     " bytes, and the broker takes " + std::to_string(max_headers));
  }
}

void check_queue_options(const PublishOptions& options) {
  if (options.id.size() > kLongestName || options.key.size() > kLongestName) {
    throw Error(Error::kSyntax, "an id or a key may have up to 255 bytes");
  }
  if (options.priority > 9) throw Error(Error::kSyntax, "priority is from 0 to 9");
}

void check_client_name(std::string_view name) {
  if (!is_name(name)) {
    throw Error(Error::kSyntax, "name the client with up to 255 bytes of printable UTF-8");
  }
}

void check_namespace_name(std::string_view name) {
  if (!is_name(name)) {
    throw Error(Error::kSyntax, "a namespace's name is up to 255 bytes of printable UTF-8");
  }
}

void check_token(std::string_view token) {
  if (!has_token_form(token)) throw Error(Error::kAuth, "what was given is no JSON Web Token");
  if (token.size() > kMaxTokenSize) throw Error(Error::kAuth, "a token has up to 6 KiB");
}

void check_token_user(std::string_view user) {
  if (!is_name(user)) throw Error(Error::kAuth, "a token's user is up to 255 printable bytes");
}

void check_login(std::string_view user, std::string_view password) {
  if (has_token_form(password)) {
    check_token_user(user);
    check_token(password);
    return;
  }
  constexpr std::size_t kLongestUser = 64;
  constexpr std::size_t kLongestPassword = 256;
  if (user.size() > kLongestUser || !is_name(user) ||
      user.find_first_of(": ") != std::string_view::npos) {
    throw Error(Error::kAuth, "a user's name is up to 64 printable bytes, with no blank or colon");
  }
  if (password.size() > kLongestPassword) {
    throw Error(Error::kAuth, "a password has up to 256 bytes");
  }
  if (user.empty() && !password.empty()) {
    throw Error(Error::kAuth, "there is a password, but no user");
  }
}

std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string safe;
  while (true) {
    const std::size_t good = printable_prefix(text);
    safe += text.substr(0, good);
    if (good == text.size()) return safe;
    const auto bad = static_cast<unsigned char>(text[good]);
    safe += {'\\', 'x', kDigits[bad >> 4U], kDigits[bad & 0xFU]};
    text.remove_prefix(good + 1);
  }
}

}  // namespace holler::detail
