#include "broker/core/chat/names.h"

#include <sodium.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "broker/core/chat/topics.h"
#include "broker/core/text/text.h"

namespace holler::core {
namespace {

constexpr std::size_t kHashSize = 16;
constexpr auto kReservedNicks = std::to_array<std::string_view>({"broker", "holler", "hollerd"});

// Each of the first looks like the Latin letter below it, as a capital or as a small letter.
constexpr std::u32string_view kLookalikes = U"аеорсухіјѕԁһкмтвнαοριντκχεβηζμυ";
constexpr std::string_view kLookalikesInLatin = "aeopcyxijsdhkmtbhaopintkxebhzmy";
static_assert(kLookalikes.size() == kLookalikesInLatin.size());

struct Character {
  std::string_view bytes;
  utf8proc_int32_t point;  // Negative for a byte that is not UTF-8.

  bool is_letter_or_digit() const {
    return is_visible() &&
           ((category() >= UTF8PROC_CATEGORY_LU && category() <= UTF8PROC_CATEGORY_LO) ||
            category() == UTF8PROC_CATEGORY_ND);
  }
  bool is_accent() const {
    return is_visible() &&
           (category() == UTF8PROC_CATEGORY_MN || category() == UTF8PROC_CATEGORY_MC);
  }
  bool is_visible() const {
    // Unicode counts these as letters or accents, but they are drawn as nothing.
    const bool is_filler = point == 0x13441 || point == 0x13442 || point == 0x16FE4;
    return point >= 0 && !is_filler && utf8proc_get_property(point)->ignorable == 0;
  }
  utf8proc_category_t category() const { return utf8proc_category(point); }
};

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

Character take_character(std::string_view& text) {
  utf8proc_int32_t point = -1;
  const auto size = utf8proc_iterate(bytes_of(text), std::ssize(text), &point);
  const std::string_view bytes = text.substr(0, size > 0 ? static_cast<std::size_t>(size) : 1);
  text.remove_prefix(bytes.size());
  return {bytes, size > 0 ? point : -1};
}

// Whether it may stand in a name, given what precedes and follows it.
bool fits(const Character& character, bool is_first, std::string_view rest) {
  if (character.is_letter_or_digit()) return true;
  if (is_first) return false;
  if (character.point == '.') return !rest.empty() && !rest.starts_with('.');
  return character.is_accent() || character.point == '-' || character.point == '_' ||
         character.point == '@' || character.point == '+';
}

// Text that is not UTF-8 stays as it is.
std::string normalized(std::string_view text, int options) {
  utf8proc_uint8_t* bytes = nullptr;
  const auto size =
      utf8proc_map(bytes_of(text), std::ssize(text), &bytes,
                   // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): they are flags.
                   static_cast<utf8proc_option_t>(options | UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(bytes, std::free);
  return size < 0 ? std::string(text)
                  : std::string(reinterpret_cast<char*>(bytes), static_cast<std::size_t>(size));
}

// Unlike case folding, it keeps the spelling: "Straße" does not become "strasse".
std::string with_small_letters(std::string_view text) {
  std::string lower;
  while (!text.empty()) {
    const Character character = take_character(text);
    std::array<utf8proc_uint8_t, 4> bytes{};
    const auto size = character.point < 0
                          ? 0
                          : utf8proc_encode_char(utf8proc_tolower(character.point), bytes.data());
    size == 0 ? lower.append(character.bytes) : lower.append(bytes.begin(), bytes.begin() + size);
  }
  return normalized(lower, 0);
}

bool is_reserved(std::string_view name) {
  return std::ranges::count(kReservedNicks, name_key(name)) > 0;
}

std::string hash_in_hex(std::string_view text) {
  std::array<unsigned char, kHashSize> hash{};
  crypto_generichash(hash.data(), hash.size(), bytes_of(text), text.size(), nullptr, 0);
  std::array<char, 2 * kHashSize + 1> hex{};
  return sodium_bin2hex(hex.data(), hex.size(), hash.data(), hash.size());
}

}  // namespace

Refusal check_nick(std::string_view nick) {
  std::size_t length = 0;
  for (std::string_view rest = nick; !rest.empty() || length == 0; ++length) {
    if (length == kMaxNickLength) {
      return Error{ErrorCode::kTooLong,
                   "a name may have " + std::to_string(kMaxNickLength) + " characters"};
    }
    const Character character = rest.empty() ? Character{{}, -1} : take_character(rest);
    if (!fits(character, length == 0, rest)) {
      return Error{ErrorCode::kSyntax,
                   "a name is letters and digits, which - _ . @ and + may join, and has nothing "
                   "invisible; try ann or ann-lee"};
    }
  }
  if (!is_reserved(nick)) return std::nullopt;
  return Error{ErrorCode::kConflict, "that name could be taken for the broker; choose another"};
}

std::string name_of_login(std::string_view login) {
  constexpr std::string_view kHexDigits = "0123456789ABCDEF";
  const bool poses_as_broker = is_reserved(login);
  std::string name;
  std::size_t size_before_hash = 0;
  for (std::string_view rest = login; !rest.empty();) {
    const Character character = take_character(rest);
    if (fits(character, name.empty(), rest) && !(poses_as_broker && name.empty())) {
      name += character.bytes;
    } else {
      for (const char c : character.bytes) {
        const auto byte = static_cast<unsigned char>(c);
        name += {'%', kHexDigits[byte / 16], kHexDigits[byte % 16]};
      }
    }
    if (name.size() + 1 + 2 * kHashSize <= kMaxNameBytes) size_before_hash = name.size();
  }
  if (name.size() <= kMaxNameBytes) return name;
  return name.substr(0, size_before_hash) + '~' + hash_in_hex(login);
}

std::string name_key(std::string_view name) {
  if (std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; })) {
    std::string key(name);
    std::ranges::transform(key, key.begin(), to_lower);
    return key;
  }
  const std::string folded = normalized(name, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD);
  std::string key;
  for (std::string_view rest = folded; !rest.empty();) {
    const Character character = take_character(rest);
    const std::size_t at = kLookalikes.find(static_cast<char32_t>(character.point));
    key += at == std::u32string_view::npos ? character.bytes : kLookalikesInLatin.substr(at, 1);
  }
  return key;
}

bool is_fit_name(std::string_view name) {
  return name.size() <= kMaxNameBytes && !check_topic(name) &&
         name.find_first_of("<>") == std::string_view::npos;
}

Refusal find_room(std::string_view typed, std::string& topic) {
  if (typed.starts_with('#')) typed.remove_prefix(1);
  if (auto refusal = check_topic(typed)) return refusal;
  topic = with_small_letters(typed);
  if (topic != kRoom && !topic.starts_with(kRoomPrefix)) topic.insert(0, kRoomPrefix);
  if (is_room(topic) && topic.size() <= kMaxNameBytes && !check_pattern(topic)) return std::nullopt;
  return Error{ErrorCode::kBadTopic, "a room's name is one short word without dots, such as dev"};
}

}  // namespace holler::core
