#include "broker/auth/password.h"

#include <fmt/format.h>
#include <sodium.h>

#include <stdexcept>

namespace holler::auth {
namespace {

void start_sodium() {
  if (sodium_init() < 0) throw std::runtime_error("libsodium cannot start");
}

}  // namespace

std::string hash_password(std::string_view password) {
  start_sodium();
  std::array<char, crypto_pwhash_argon2id_STRBYTES> hash{};
  if (crypto_pwhash_argon2id_str(hash.data(), password.data(), password.size(),
                                 crypto_pwhash_argon2id_OPSLIMIT_INTERACTIVE,
                                 crypto_pwhash_argon2id_MEMLIMIT_INTERACTIVE) != 0) {
    throw std::runtime_error("there is not enough memory to hash a password");
  }
  return hash.data();
}

bool is_password_hash(std::string_view text) {
  // libsodium returns -1 for text that it cannot decode, whatever limits are passed.
  return text.find('\0') == std::string_view::npos &&
         crypto_pwhash_argon2id_str_needs_rehash(std::string(text).c_str(), 1, 8192) >= 0;
}

bool verify_password(const std::string& hash, std::string_view password) {
  start_sodium();
  return crypto_pwhash_argon2id_str_verify(hash.c_str(), password.data(), password.size()) == 0;
}

LoginDigest digest_login(std::string_view user, std::string_view hash, std::string_view password) {
  static const LoginDigest kKey = [] {
    start_sodium();
    LoginDigest key{};
    crypto_generichash_keygen(key.data());
    return key;
  }();
  const std::string login = fmt::format("{} {} {} {}", user.size(), user, hash, password);
  LoginDigest digest{};
  crypto_generichash(digest.data(), digest.size(),
                     reinterpret_cast<const unsigned char*>(login.data()), login.size(),
                     kKey.data(), kKey.size());
  return digest;
}

}  // namespace holler::auth
