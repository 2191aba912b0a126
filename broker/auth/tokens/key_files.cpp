#include "broker/auth/tokens/key_files.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <utility>

#include "broker/auth/tokens/base64url.h"
#include "broker/core/text/text.h"

namespace holler::auth {
namespace {

using PublicKey = net::Handle<EVP_PKEY>;

constexpr std::string_view kPemStart = "-----BEGIN ";

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string_view without_padding(std::string_view text) {
  constexpr std::string_view kWhitespace = " \t\r\n";
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  text.remove_prefix(std::min(text.find_first_not_of(kWhitespace), text.size()));
  return text.substr(0, text.find_last_not_of(kWhitespace) + 1);
}

bool is_der_public_key(std::string_view bytes) {
  const unsigned char* start = unsigned_bytes(bytes);
  const PublicKey key(d2i_PUBKEY(nullptr, &start, std::ssize(bytes)));
  ERR_clear_error();
  return key != nullptr;
}

// Identity providers show a key as PEM, as JSON, or as bare base64.
bool is_key(std::string_view content) {
  std::string digits;
  for (const char c : content) {
    if (c == '+' || c == '/') {
      digits += c == '+' ? '-' : '_';
    } else if (!has(" \t\r\n=", {&c, 1})) {
      digits += c;
    }
  }
  return has(content, kPemStart) || has(content, "\"kty\"") || content.starts_with("ssh-") ||
         is_der_public_key(content) || is_der_public_key(decode_base64url(digits).value_or(""));
}

PublicKey read_pem_block(std::string_view block) {
  const auto input = net::own(BIO_new_mem_buf(block.data(), static_cast<int>(block.size())));
  if (!block.substr(kPemStart.size()).starts_with("CERTIFICATE")) {
    return PublicKey(PEM_read_bio_PUBKEY(input.get(), nullptr, nullptr, nullptr));
  }
  const net::Handle<X509> certificate(PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr));
  return PublicKey(certificate ? X509_get_pubkey(certificate.get()) : nullptr);
}

std::string text_member(const nlohmann::json& key, const char* name) {
  const auto found = key.find(name);
  return found != key.end() && found->is_string() ? found->get<std::string>() : "";
}

std::string bytes_member(const nlohmann::json& key, const char* name) {
  std::string text = text_member(key, name);
  while (text.ends_with('=')) text.pop_back();
  return decode_base64url(text).value_or("");
}

// Builds a public key from its numbers.
class KeyBuilder {
 public:
  KeyBuilder& number(const char* name, std::string_view bytes) {
    numbers_.emplace_back(BN_bin2bn(unsigned_bytes(bytes), static_cast<int>(bytes.size()), nullptr),
                          BN_free);
    OSSL_PARAM_BLD_push_BN(builder_.get(), name, numbers_.back().get());
    return *this;
  }
  // These two keep pointing to their values.
  KeyBuilder& curve(const char* name) {
    OSSL_PARAM_BLD_push_utf8_string(builder_.get(), OSSL_PKEY_PARAM_GROUP_NAME, name, 0);
    return *this;
  }
  KeyBuilder& point(std::string_view bytes) {
    OSSL_PARAM_BLD_push_octet_string(builder_.get(), OSSL_PKEY_PARAM_PUB_KEY, bytes.data(),
                                     bytes.size());
    return *this;
  }

  PublicKey build(const char* type) {
    const Owned<OSSL_PARAM> parameters(OSSL_PARAM_BLD_to_param(builder_.get()), OSSL_PARAM_free);
    const Owned<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr),
                                      EVP_PKEY_CTX_free);
    EVP_PKEY* key = nullptr;
    if (EVP_PKEY_fromdata_init(context.get()) != 1 ||
        EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get()) != 1) {
      throw std::runtime_error("has a key whose numbers are missing or damaged");
    }
    return PublicKey(key);
  }

 private:
  template <class T>
  using Owned = std::unique_ptr<T, void (*)(T*)>;

  Owned<OSSL_PARAM_BLD> builder_{OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free};
  std::vector<Owned<BIGNUM>> numbers_;
};

// Null for a kind of key that no algorithm here takes.
PublicKey read_web_key(const nlohmann::json& key) {
  const std::string type = text_member(key, "kty");
  const std::string curve = text_member(key, "crv");
  if (type == "RSA") {
    const std::string exponent = bytes_member(key, "e");
    // With an exponent of 1, anyone can sign.
    const std::size_t first = exponent.find_first_not_of('\0');
    if (first == std::string::npos || exponent.substr(first) == "\1") {
      throw std::runtime_error("has an RSA key without a usable exponent");
    }
    return KeyBuilder()
        .number(OSSL_PKEY_PARAM_RSA_N, bytes_member(key, "n"))
        .number(OSSL_PKEY_PARAM_RSA_E, exponent)
        .build("RSA");
  }
  if (type == "EC" && curve == "P-256") {
    // Some libraries drop a coordinate's leading zeros.
    std::string point = "\4";
    for (const std::string& coordinate : {bytes_member(key, "x"), bytes_member(key, "y")}) {
      point.append(32 - std::min<std::size_t>(coordinate.size(), 32), '\0').append(coordinate);
    }
    return KeyBuilder().curve("P-256").point(point).build("EC");
  }
  if (type == "OKP" && (curve == "Ed25519" || curve == "Ed448")) {
    return KeyBuilder().point(bytes_member(key, "x")).build(curve.c_str());
  }
  return nullptr;
}

bool is_for_signatures(const nlohmann::json& key) {
  const std::string use = text_member(key, "use");
  const std::string algorithm = text_member(key, "alg");
  return (use.empty() || use == "sig") && (algorithm.empty() || algorithm == "RS256" ||
                                           algorithm == "ES256" || algorithm.starts_with("Ed"));
}

}  // namespace

std::vector<TokenKey> read_token_secret(std::string_view content) {
  const std::string_view line = without_padding(content);
  // PowerShell saves text like this. No back end would sign with the same bytes.
  if (content.starts_with("\xFF\xFE") && content.size() > 3 && content[3] == '\0') {
    throw std::runtime_error("is UTF-16; save it as UTF-8");
  }
  // Anyone who has the public key could then sign.
  if (is_key(content) || is_key(line)) {
    throw std::runtime_error(
        "has a key, and no secret; give public keys as public_keys or jwks_file");
  }
  const bool is_text = core::is_printable(line);
  std::vector<TokenKey> keys{TokenKey(std::string(is_text ? line : content))};
  if (is_text && line != content) keys.emplace_back(std::string(content));
  return keys;
}

std::vector<TokenKey> read_public_keys(std::string_view content) {
  if (has(content, "PRIVATE KEY-----")) {
    throw std::runtime_error(
        "has a private key, which the broker must not have; `openssl pkey -pubout` prints the "
        "public one");
  }
  std::vector<TokenKey> keys;
  for (std::size_t start = content.find(kPemStart); start != std::string_view::npos;) {
    const std::size_t next = content.find(kPemStart, start + 1);
    PublicKey key = read_pem_block(content.substr(start, next - start));
    ERR_clear_error();
    if (!key) throw std::runtime_error("has a block that is no public key or certificate");
    keys.emplace_back(std::move(key), "");
    start = next;
  }
  if (keys.empty()) throw std::runtime_error("has no line -----BEGIN PUBLIC KEY-----");
  return keys;
}

std::vector<TokenKey> read_key_set(std::string_view content) {
  const auto set = nlohmann::json::parse(content, nullptr, /*allow_exceptions=*/false);
  const auto listed = set.find("keys");
  if (listed == set.end() || !listed->is_array()) {
    throw std::runtime_error(R"(is no JSON object with a list "keys")");
  }
  std::vector<TokenKey> keys;
  for (const nlohmann::json& each : *listed) {
    if (each.contains("d") || each.contains("k")) {
      throw std::runtime_error("has a private key or a secret, and takes only public keys");
    }
    if (PublicKey key = is_for_signatures(each) ? read_web_key(each) : nullptr) {
      keys.emplace_back(std::move(key), text_member(each, "kid"));
    }
  }
  if (keys.empty()) throw std::runtime_error("has no key for RS256, ES256 or EdDSA");
  return keys;
}

}  // namespace holler::auth
