// Tokens, and the files with their keys. The input is also signed, to reach the claims.

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "broker/auth/tokens/base64url.h"
#include "broker/auth/tokens/key_files.h"
#include "broker/auth/user_table.h"
#include "tests/fuzz/require.h"

namespace holler::auth {
namespace {

void read_signed(std::string_view header, std::string_view claims, const UserTable& users) {
  const std::string signed_part = encode_base64url(header) + "." + encode_base64url(claims);
  const TokenKey& key = users.token_keys().front();
  Token token;
  if (read_token(signed_part + "." + encode_base64url(key.sign(signed_part)), {key}, token)) return;
  Token again;
  const std::string written = write_token(token, key);
  require(written.size() > kMaxTokenSize ||
              (!read_token(written, {key}, again) && again.user == token.user &&
               again.rights.deny == token.rights.deny),
          "a token reads back the same");
  Account account;
  if (users.account_for(token, WallTime(std::chrono::hours(1)), account)) return;
  require(!account.name.empty() && !account.rights.unlimited && !account.namespaces.empty(),
          "a token's account has a name, limits and a namespace");
}

void read_everything(std::string_view text) {
  static const UserTable kUsers({.tokens = {{TokenKey(std::string(32, 's'))}}}, nullptr);
  Token token;
  require(read_token(text, kUsers.token_keys(), token).has_value(), "no token is forged");
  read_signed(R"({"alg":"HS256"})", text, kUsers);
  read_signed(R"({"alg":"HS256"})", R"({"sub":"a","exp":4000000000)" + std::string(text) + "}",
              kUsers);
  read_signed(text, R"({"sub":"a","exp":4000000000,"admin":true})", kUsers);
  for (const auto read : {read_token_secret, read_public_keys, read_key_set}) {
    try {
      for (const TokenKey& key : read(text))
        require(!key.verifies("a.b", text), "no signature is forged");
    } catch (const std::runtime_error& error) {
      require(*error.what() != 0, "a refused file has a reason");
    }
  }
}

}  // namespace
}  // namespace holler::auth

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  holler::auth::read_everything({reinterpret_cast<const char*>(data), size});
  return 0;
}
