#include "broker/auth/tokens/base64url.h"

#include <sodium.h>

#include <algorithm>

namespace holler::auth {

constexpr int kBase64Variant = sodium_base64_VARIANT_URLSAFE_NO_PADDING;

std::string encode_base64url(std::string_view bytes) {
  std::string text(sodium_base64_encoded_len(bytes.size(), kBase64Variant), '\0');
  sodium_bin2base64(text.data(), text.size(), unsigned_bytes(bytes), bytes.size(), kBase64Variant);
  text.pop_back();  // The terminator.
  return text;
}

std::optional<std::string> decode_base64url(std::string_view text) {
  // libsodium 1.0.18 takes any byte above 127 for a digit.
  if (std::ranges::any_of(text, [](unsigned char byte) { return byte > 127; })) return std::nullopt;
  std::string bytes(text.size(), '\0');
  std::size_t size = 0;
  if (sodium_base642bin(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), text.data(),
                        text.size(), nullptr, &size, nullptr, kBase64Variant) != 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace holler::auth
