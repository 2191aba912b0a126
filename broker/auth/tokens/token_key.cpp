#include "broker/auth/tokens/token_key.h"

#include <fmt/format.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/x509.h>
#include <sodium.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "broker/auth/tokens/base64url.h"

namespace holler::auth {
namespace {

constexpr int kMinRsaBits = 2048;
constexpr int kCoordinateSize = 32;  // Of P-256.

std::string_view algorithm_for(const EVP_PKEY& key) {
  if (EVP_PKEY_is_a(&key, "RSA") == 1) {
    if (EVP_PKEY_get_bits(&key) >= kMinRsaBits) return "RS256";
    throw std::runtime_error(fmt::format("has an RSA key of {} bits; it needs at least {}",
                                         EVP_PKEY_get_bits(&key), kMinRsaBits));
  }
  if (EVP_PKEY_is_a(&key, "ED25519") == 1 || EVP_PKEY_is_a(&key, "ED448") == 1) return "EdDSA";
  std::array<char, 64> curve{};
  EVP_PKEY_get_group_name(&key, curve.data(), curve.size(), nullptr);
  if (std::string_view(curve.data()) == SN_X9_62_prime256v1) return "ES256";
  throw std::runtime_error("has a key that is not RSA, P-256, Ed25519 or Ed448");
}

template <class T>
std::string to_der(const T* object, int (*encode)(const T*, unsigned char**)) {
  std::string der(static_cast<std::size_t>(std::max(encode(object, nullptr), 0)), '\0');
  auto* end = reinterpret_cast<unsigned char*>(der.data());
  encode(object, &end);
  return der;
}

// A token has the two numbers of an ECDSA signature side by side, and OpenSSL takes them as DER.
std::string as_der_signature(std::string_view signature) {
  if (std::ssize(signature) != std::ptrdiff_t{2} * kCoordinateSize) return {};
  const std::unique_ptr<ECDSA_SIG, decltype(&ECDSA_SIG_free)> pair(ECDSA_SIG_new(), ECDSA_SIG_free);
  const unsigned char* bytes = unsigned_bytes(signature);
  ECDSA_SIG_set0(pair.get(), BN_bin2bn(bytes, kCoordinateSize, nullptr),
                 BN_bin2bn(bytes + kCoordinateSize, kCoordinateSize, nullptr));
  return to_der(pair.get(), i2d_ECDSA_SIG);
}

TokenKey::Fingerprint fingerprint_of(std::string_view bytes) {
  TokenKey::Fingerprint fingerprint{};
  crypto_generichash(fingerprint.data(), fingerprint.size(), unsigned_bytes(bytes), bytes.size(),
                     nullptr, 0);
  return fingerprint;
}

}  // namespace

TokenKey::TokenKey(std::string secret)
    : algorithm_("HS256"), secret_(std::move(secret)), fingerprint_(fingerprint_of(secret_)) {
  if (secret_.size() >= kMinSecretSize) return;
  throw std::runtime_error(
      fmt::format("has a secret of {} bytes, which could be guessed; it needs at least {}, as "
                  "`openssl rand -hex 32` prints",
                  secret_.size(), kMinSecretSize));
}

TokenKey::TokenKey(net::Handle<evp_pkey_st> public_key, std::string id)
    : algorithm_(algorithm_for(*public_key)),
      id_(std::move(id)),
      public_key_(std::move(public_key)),
      fingerprint_(fingerprint_of(to_der<EVP_PKEY>(public_key_.get(), i2d_PUBKEY))) {}

std::string TokenKey::sign(std::string_view signed_part) const {
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(&state, unsigned_bytes(secret_), secret_.size());
  crypto_auth_hmacsha256_update(&state, unsigned_bytes(signed_part), signed_part.size());
  std::string signature(crypto_auth_hmacsha256_BYTES, '\0');
  crypto_auth_hmacsha256_final(&state, reinterpret_cast<unsigned char*>(signature.data()));
  return signature;
}

bool TokenKey::verifies(std::string_view signed_part, std::string_view signature) const {
  if (can_sign()) {
    const std::string expected = sign(signed_part);
    return signature.size() == expected.size() &&
           sodium_memcmp(signature.data(), expected.data(), expected.size()) == 0;
  }
  const std::string given =
      algorithm_ == "ES256" ? as_der_signature(signature) : std::string(signature);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  const EVP_MD* digest = algorithm_ == "EdDSA" ? nullptr : EVP_sha256();
  const bool is_right =
      EVP_DigestVerifyInit(context.get(), nullptr, digest, nullptr, public_key_.get()) == 1 &&
      EVP_DigestVerify(context.get(), unsigned_bytes(given), given.size(),
                       unsigned_bytes(signed_part), signed_part.size()) == 1;
  ERR_clear_error();  // Or the next TLS call on this thread would report it.
  return is_right;
}

}  // namespace holler::auth
