#include "client/src/names.h"

#include <algorithm>
#include <array>

#include "client/common/invisible.h"
#include "holler/error.h"

namespace holler::detail {
namespace {

constexpr std::size_t kLongestName = 255;

struct Range {
  bool has(char c) const {
    return static_cast<unsigned char>(c) >= low && static_cast<unsigned char>(c) <= high;
  }
  unsigned char low;
  unsigned char high;
};

// The well-formed UTF-8 sequences of more than one byte, without the C1 controls.
struct Sequence {
  Range first;
  Range second;
  std::size_t size;
};
constexpr Range kContinuation{0x80, 0xBF};
constexpr std::array<Sequence, 9> kSequences = {{
    {{0xC2, 0xC2}, {0xA0, 0xBF}, 2},
    {{0xC3, 0xDF}, kContinuation, 2},
    {{0xE0, 0xE0}, {0xA0, 0xBF}, 3},
    {{0xE1, 0xEC}, kContinuation, 3},
    {{0xED, 0xED}, {0x80, 0x9F}, 3},
    {{0xEE, 0xEF}, kContinuation, 3},
    {{0xF0, 0xF0}, {0x90, 0xBF}, 4},
    {{0xF1, 0xF3}, kContinuation, 4},
    {{0xF4, 0xF4}, {0x80, 0x8F}, 4},
}};

std::size_t sequence_size(std::string_view text) {
  for (const auto& [first, second, size] : kSequences) {
    if (text.size() >= size && first.has(text[0]) && second.has(text[1]) &&
        std::ranges::all_of(text.substr(2, size - 2),
                            [](char c) { return kContinuation.has(c); })) {
      return size;
    }
  }
  return 0;
}

std::size_t printable_prefix(std::string_view text) {
  std::size_t end = 0;
  while (end < text.size()) {
    const std::size_t size = Range{' ', '~'}.has(text[end]) ? 1 : sequence_size(text.substr(end));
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

void check_login(std::string_view user, std::string_view password) {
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
