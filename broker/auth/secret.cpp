#include "broker/auth/secret.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sodium.h>

#include <array>

#include "broker/auth/tokens/base64url.h"

namespace holler::auth {
namespace {

constexpr std::string_view kSecretPrefix = "holler_";
constexpr std::string_view kSecretHashPrefix = "sha256:";

using SecretBits = std::array<unsigned char, 32>;

std::string in_hex(std::string_view prefix, const SecretBits& bits) {
  return fmt::format("{}{:02x}", prefix, fmt::join(bits, ""));
}

bool is_in_hex(std::string_view prefix, std::string_view text) {
  return text.starts_with(prefix) && text.size() == prefix.size() + 2 * sizeof(SecretBits) &&
         text.find_first_not_of("0123456789abcdef", prefix.size()) == std::string_view::npos;
}

}  // namespace

std::string make_secret() {
  SecretBits bits{};
  randombytes_buf(bits.data(), bits.size());
  return in_hex(kSecretPrefix, bits);
}

bool looks_like_secret(std::string_view text) { return is_in_hex(kSecretPrefix, text); }

std::string hash_secret(std::string_view secret) {
  SecretBits bits{};
  crypto_hash_sha256(bits.data(), unsigned_bytes(secret), secret.size());
  return in_hex(kSecretHashPrefix, bits);
}

bool is_secret_hash(std::string_view text) { return is_in_hex(kSecretHashPrefix, text); }

bool verify_secret(std::string_view hash, std::string_view secret) {
  const std::string given = hash_secret(secret);
  return given.size() == hash.size() && sodium_memcmp(given.data(), hash.data(), hash.size()) == 0;
}

}  // namespace holler::auth
