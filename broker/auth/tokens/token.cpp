#include "broker/auth/tokens/token.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "broker/auth/tokens/base64url.h"
#include "broker/core/limits.h"
#include "broker/core/text/text.h"
#include "client/common/invisible.h"

namespace holler::auth {
namespace {

using core::Refusal;
using nlohmann::json;

// The issuer's clock may be a little ahead.
constexpr std::chrono::seconds kClockSkew{60};
// The year 2200. A later time is most likely in milliseconds, and would never come.
constexpr double kLatestTime = 7'258'118'400;

core::Error bad_token(std::string_view why) {
  return {core::ErrorCode::kAuth, fmt::format("the token {}", why)};
}

json decode_part(std::string_view part) {
  return json::parse(decode_base64url(part).value_or(""), nullptr, /*allow_exceptions=*/false);
}

// Reads claims of the expected types, and remembers the first that has another. One that is absent
// or null leaves its target as it is.
class ClaimReader {
 public:
  explicit ClaimReader(const json& claims) : claims_(claims) {}

  void read(const char* name, std::string& text) {
    if (const json* claim = find(name, &json::is_string, "text")) claim->get_to(text);
  }
  void read(const char* name, bool& flag) {
    if (const json* claim = find(name, &json::is_boolean, "true or false")) claim->get_to(flag);
  }
  void read(const char* name, std::size_t& cap) {
    constexpr std::string_view kExpected = "a whole number above 0";
    const json* claim = find(name, &json::is_number_unsigned, kExpected);
    if (claim != nullptr && claim->get_to(cap) == 0) refuse(name, kExpected);
  }
  void read(const char* name, WallTime& time) {
    constexpr std::string_view kExpected = "a number of seconds since 1970";
    const json* claim = find(name, &json::is_number, kExpected);
    if (claim == nullptr) return;
    const double seconds = claim->get<double>();
    if (seconds > kLatestTime) refuse(name, kExpected);
    time = WallTime(std::chrono::duration_cast<WallTime::duration>(
        std::chrono::duration<double>(std::clamp(seconds, 1.0, kLatestTime))));
  }
  // Appends. One text counts as a list of one.
  void read(const char* name, std::vector<std::string>& texts) {
    const auto claim = claims_.find(name);
    if (claim == claims_.end()) return;
    for (const json& item : *claim) {
      if (item.is_string() && !claim->is_object()) {
        texts.push_back(item.get<std::string>());
      } else {
        refuse(name, "text, or a list of texts");
      }
    }
  }

  const Refusal& refusal() const { return refusal_; }

 private:
  const json* find(const char* name, bool (json::*has_type)() const, std::string_view expected) {
    const auto claim = claims_.find(name);
    if (claim == claims_.end() || claim->is_null()) return nullptr;
    if (((*claim).*has_type)()) return &*claim;
    refuse(name, expected);
    return nullptr;
  }
  void refuse(const char* name, std::string_view expected) {
    if (!refusal_) refusal_ = bad_token(fmt::format("needs {} as {}", name, expected));
  }

  const json& claims_;
  Refusal refusal_;
};

Refusal check_signature(const json& header, std::string_view signed_part,
                        std::string_view signature, const std::vector<TokenKey>& keys,
                        Token& token) {
  std::string algorithm;
  std::string key_id;
  ClaimReader reader(header);
  reader.read("alg", algorithm);
  reader.read("kid", key_id);
  if (reader.refusal()) return reader.refusal();
  if (core::equal_ignoring_case(algorithm, "none")) return bad_token("is not signed");
  if (header.contains("crit")) return bad_token("needs an extension (crit) that the broker lacks");
  if (algorithm == "Ed25519" || algorithm == "Ed448") algorithm = "EdDSA";  // As of RFC 9864.

  bool has_key = false;
  for (const TokenKey& key : keys) {
    const bool has_other_id = !key_id.empty() && !key.id().empty() && key.id() != key_id;
    if (key.algorithm() != algorithm || has_other_id) continue;
    has_key = true;
    if (!key.verifies(signed_part, signature)) continue;
    token.key = key.fingerprint();
    return std::nullopt;
  }
  return bad_token(has_key ? "has a signature that none of the broker's keys has made"
                           : "names an alg or a kid that the broker has no key for");
}

Refusal check_claims(const Token& token) {
  if (token.expires == WallTime()) return bad_token("has no exp, which says when it ends");
  if (token.user.empty() || token.user.size() > core::kMaxNameSize ||
      !core::is_printable(token.user) || unicode::find_invisible(token.user)) {
    return bad_token("needs sub as the user's name, in 1 to 255 bytes of visible characters");
  }
  for (const auto& [name, list] : core::kPatternLists) {
    for (const std::string& pattern : token.rights.*list) {
      if (const Refusal refusal = core::check_grant(pattern)) {
        return bad_token(fmt::format("has a bad pattern in {}: {}", name, refusal->text));
      }
    }
  }
  return std::nullopt;
}

Refusal read_claims(const json& claims, Token& token) {
  ClaimReader reader(claims);
  reader.read("sub", token.user);
  reader.read("exp", token.expires);
  reader.read("nbf", token.not_before);
  reader.read("iss", token.issuer);
  reader.read("aud", token.audiences);
  reader.read("role", token.roles);
  // Both spellings, because a token whose claim was passed over would lead into the root.
  reader.read("namespaces", token.namespaces);
  reader.read("namespace", token.namespaces);
  for (const auto& [name, list] : core::kPatternLists) reader.read(name, token.rights.*list);
  reader.read("monitor", token.rights.monitor);
  reader.read("admin", token.rights.admin);
  reader.read("max_connections", token.rights.max_connections);
  reader.read("max_subscriptions", token.rights.max_subscriptions);
  if (reader.refusal()) return reader.refusal();
  if (token.namespaces.empty() && (claims.contains("namespaces") || claims.contains("namespace"))) {
    return bad_token("has an empty list of namespaces");
  }
  return check_claims(token);
}

}  // namespace

Refusal read_token(std::string_view text, const std::vector<TokenKey>& keys, Token& token) {
  if (text.size() > kMaxTokenSize) {
    return bad_token("has more than " + core::format_size(kMaxTokenSize) +
                     "; name a role instead of listing grants");
  }
  const std::string_view signed_part = text.substr(0, text.rfind('.'));
  const json header = decode_part(core::take_until(text, '.'));
  const std::string_view payload = core::take_until(text, '.');
  const auto signature = decode_base64url(text);
  if (!header.is_object() || !signature) return bad_token("is no JSON Web Token, or is damaged");
  if (auto refusal = check_signature(header, signed_part, *signature, keys, token)) return refusal;
  const json claims = decode_part(payload);
  return claims.is_object() ? read_claims(claims, token) : bad_token("has no object of claims");
}

Refusal check_token(const Token& token, const TokenSettings& settings, WallTime now) {
  if (std::ranges::count(settings.keys, token.key, &TokenKey::fingerprint) == 0) {
    return bad_token("was signed with a key that the broker no longer has");
  }
  if (!settings.issuer.empty() && token.issuer != settings.issuer) {
    return bad_token("does not have the issuer (iss) that the broker requires");
  }
  if (!settings.audience.empty() && std::ranges::count(token.audiences, settings.audience) == 0) {
    return bad_token("does not have the audience (aud) that the broker requires");
  }
  if (now + kClockSkew < token.not_before) return bad_token("is not valid yet (nbf)");
  return now < token.expires ? Refusal() : bad_token("has expired");
}

std::string write_token(const Token& token, const TokenKey& key) {
  json claims{{"sub", token.user}, {"exp", std::chrono::system_clock::to_time_t(token.expires)}};
  const auto add_list = [&](const char* name, const std::vector<std::string>& list) {
    if (!list.empty()) claims[name] = list;
  };
  if (!token.issuer.empty()) claims["iss"] = token.issuer;
  add_list("aud", token.audiences);
  add_list("role", token.roles);
  add_list("namespaces", token.namespaces);
  for (const auto& [name, list] : core::kPatternLists) add_list(name, token.rights.*list);
  if (token.rights.monitor) claims["monitor"] = true;
  if (token.rights.admin) claims["admin"] = true;

  const json header{{"alg", key.algorithm()}, {"typ", "JWT"}};
  const std::string signed_part =
      encode_base64url(header.dump()) + "." +
      encode_base64url(claims.dump(-1, ' ', false, json::error_handler_t::replace));
  return signed_part + "." + encode_base64url(key.sign(signed_part));
}

}  // namespace holler::auth
