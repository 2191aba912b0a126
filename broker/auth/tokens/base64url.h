#pragma once

#include <optional>
#include <string>
#include <string_view>

// Base64 with the alphabet for URLs and no padding, as tokens and keys have it.
namespace holler::auth {

std::string encode_base64url(std::string_view bytes);
std::optional<std::string> decode_base64url(std::string_view text);

// For the C libraries, which take their bytes unsigned.
inline const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace holler::auth
