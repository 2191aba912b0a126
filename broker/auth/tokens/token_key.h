#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "broker/net/handles.h"

namespace holler::auth {

// A key that checks the signatures of tokens. It serves exactly one algorithm, so a token cannot
// have it used as a key of another kind. Any thread may use it.
class TokenKey {
 public:
  using Fingerprint = std::array<unsigned char, 16>;

  static constexpr std::size_t kMinSecretSize = 32;

  // Both throw the rest of a sentence that starts with the key's file, if it is weak or of a kind
  // that no algorithm takes. `id` is the key's `kid`, and may be empty.
  explicit TokenKey(std::string secret);
  TokenKey(net::Handle<evp_pkey_st> public_key, std::string id);

  // As a token's header names it: HS256, RS256, ES256 or EdDSA.
  std::string_view algorithm() const { return algorithm_; }
  const std::string& id() const { return id_; }
  // The same for the same key, also after a reload.
  const Fingerprint& fingerprint() const { return fingerprint_; }

  bool verifies(std::string_view signed_part, std::string_view signature) const;
  bool can_sign() const { return !secret_.empty(); }
  std::string sign(std::string_view signed_part) const;

 private:
  std::string_view algorithm_;
  std::string id_;
  std::string secret_;
  std::shared_ptr<evp_pkey_st> public_key_;
  Fingerprint fingerprint_{};
};

}  // namespace holler::auth
