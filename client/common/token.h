#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace holler {

// With a user's name, it fits in the input that a client may send before its login.
constexpr std::size_t kMaxTokenSize = 6144;

// Tells a JSON Web Token from a password. Its header starts with {" and a letter, in base64.
inline bool has_token_form(std::string_view text) {
  return text.starts_with("eyJ") && std::ranges::count(text, '.') == 2;
}

}  // namespace holler
