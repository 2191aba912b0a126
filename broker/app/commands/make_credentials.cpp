#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "broker/app/commands/commands.h"
#include "broker/auth/secret.h"
#include "broker/auth/user_table.h"
#include "broker/core/text/text.h"

namespace holler::app {

void make_secret() {
  const std::string secret = auth::make_secret();
  fmt::print("{}\nsecret_hash = \"{}\"\n", secret, auth::hash_secret(secret));
}

void make_token(const Options& options, auth::Token token, std::string_view lifetime) {
  const auth::Access& access = options.settings.access;
  const auto key = std::ranges::find_if(access.tokens.keys, &auth::TokenKey::can_sign);
  if (key == access.tokens.keys.end()) {
    throw std::runtime_error(
        "there is no secret to sign with; give a --config that has secret_file under [tokens], or "
        "--tokens-secret-file");
  }
  const std::optional<core::Duration> time = core::parse_duration(core::trim_blanks(lifetime));
  if (!time || *time < std::chrono::seconds(1) || *time > std::chrono::years(100)) {
    throw std::runtime_error("--expires takes a time from 1s to 100 years, such as 15m or 24h");
  }
  const auth::WallTime now = std::chrono::system_clock::now();
  token.expires = std::chrono::ceil<std::chrono::seconds>(now + *time);
  token.issuer = access.tokens.issuer;
  if (!access.tokens.audience.empty()) token.audiences = {access.tokens.audience};
  const std::string text = auth::write_token(token, *key);

  // What the broker would refuse is better said now.
  auth::Token read;
  auth::Account account;
  core::Refusal refusal = auth::read_token(text, access.tokens.keys, read);
  if (!refusal) refusal = auth::UserTable(access, nullptr).account_for(read, now, account);
  if (refusal) throw std::runtime_error(refusal->text);
  for (const std::string& name : token.namespaces) {
    if (std::ranges::count(account.namespaces, name) > 0) continue;
    throw std::runtime_error("the --config file has no namespace " + core::quote(name));
  }
  fmt::print("{}\n", text);
}

}  // namespace holler::app
