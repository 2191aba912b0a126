#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "broker/auth/tokens/token_key.h"
#include "broker/core/access.h"
#include "client/common/token.h"

// JSON Web Tokens in their signed, compact form (RFC 7519). Refusals have the code `auth`, and
// repeat nothing of a token whose signature is not right.
namespace holler::auth {

using WallTime = std::chrono::system_clock::time_point;

struct TokenSettings {
  std::vector<TokenKey> keys;  // Without any, no token is taken.
  std::string issuer;          // If one of these two is empty, its claim is not checked.
  std::string audience;
  std::string default_role;  // For tokens that neither name a role nor carry a grant.
};

// The claims of a token.
struct Token {
  std::string user;
  WallTime expires;
  WallTime not_before;
  std::string issuer;
  std::vector<std::string> audiences;
  std::vector<std::string> roles;
  std::vector<std::string> namespaces;
  core::Rights rights;
  TokenKey::Fingerprint key{};  // Of the key that it was signed with.
};

// Checks the signature, and the form of the claims.
core::Refusal read_token(std::string_view text, const std::vector<TokenKey>& keys, Token& token);
// Whether a token that was read, perhaps under earlier settings, is valid now.
core::Refusal check_token(const Token& token, const TokenSettings& settings, WallTime now);

std::string write_token(const Token& token, const TokenKey& key);

}  // namespace holler::auth
