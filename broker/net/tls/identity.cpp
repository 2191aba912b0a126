#include "broker/net/tls/identity.h"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <memory>

namespace holler::net {
namespace {

// A certificate and then each one's issuer.
using Chain = std::vector<X509*>;

constexpr int kMinSecurityBits = 112;  // RSA with 2,048 bits, or SHA-224.

bool is_self_signed(X509* certificate) { return X509_self_signed(certificate, 0) == 1; }

void require_matching_certificate_first(const Certificates& certificates, EVP_PKEY* key,
                                        const PemFile& chain_file, const PemFile& key_file) {
  const auto matching = std::ranges::find_if(certificates, [key](const Handle<X509>& each) {
    return X509_check_private_key(each.get(), key) == 1;
  });
  if (matching == certificates.end()) {
    key_file.refuse(
        fmt::format("it must be the certificate's own private key, and is not that of {}",
                    subject_of(certificates.front().get())));
  }
  if (matching == certificates.begin()) return;
  chain_file.refuse(fmt::format(
      "the chain is in the wrong order: it begins with {}; put the broker's own certificate, {}, "
      "first and its issuers after it",
      subject_of(certificates.front().get()), subject_of(matching->get())));
}

// Prefers an issuer that is valid now. Null if there is none.
X509* find_issuer(X509* certificate, const Certificates& certificates) {
  X509* found = nullptr;
  for (const Handle<X509>& each : certificates) {
    if (X509_NAME_cmp(X509_get_issuer_name(certificate), X509_get_subject_name(each.get())) != 0 ||
        X509_verify(certificate, X509_get0_pubkey(each.get())) != 1) {
      continue;
    }
    if (check_dates(each.get()).empty()) return each.get();
    found = each.get();
  }
  return found;
}

// The chain that a peer builds from the file. It accepts intermediates in any order, and uses its
// own copy of the root.
Chain chain_in(const Certificates& certificates) {
  Chain chain{certificates.front().get()};
  while (!is_self_signed(chain.back())) {
    X509* issuer = find_issuer(chain.back(), certificates);
    if (issuer == nullptr || is_self_signed(issuer) || std::ranges::count(chain, issuer) > 0) break;
    chain.push_back(issuer);
  }
  return chain;
}

std::string check_strength(X509* certificate) {
  const EVP_PKEY* key = X509_get0_pubkey(certificate);
  if (EVP_PKEY_get_security_bits(key) < kMinSecurityBits) {
    return fmt::format(
        "{} has a key of {} bits, which is too weak; use RSA with 2048 bits, or P-256",
        subject_of(certificate), EVP_PKEY_get_bits(key));
  }
  int bits = 0;
  if (!is_self_signed(certificate) &&
      X509_get_signature_info(certificate, nullptr, nullptr, &bits, nullptr) == 1 &&
      bits < kMinSecurityBits) {
    return fmt::format("{} is signed with {}, which is too weak; have it signed with SHA-256",
                       subject_of(certificate), OBJ_nid2ln(X509_get_signature_nid(certificate)));
  }
  return {};
}

// Verifies it as a peer that trusts its last certificate would.
std::string verify_chain(const Chain& chain, TlsSide side) {
  const Handle<X509_STORE> trusted = own(X509_STORE_new());
  X509_STORE_add_cert(trusted.get(), chain.back());
  const auto release = [](STACK_OF(X509) * stack) { sk_X509_free(stack); };
  const std::unique_ptr<STACK_OF(X509), decltype(release)> sent(sk_X509_new_null());
  for (X509* each : chain) sk_X509_push(sent.get(), each);
  const Handle<X509_STORE_CTX> check = own(X509_STORE_CTX_new());
  if (X509_STORE_CTX_init(check.get(), trusted.get(), chain.front(), sent.get()) != 1) {
    throw std::bad_alloc();
  }
  const bool is_server = side == TlsSide::kServer;
  X509_STORE_CTX_set_default(check.get(), is_server ? "ssl_server" : "ssl_client");
  X509_STORE_CTX_set_flags(check.get(), X509_V_FLAG_PARTIAL_CHAIN);
  if (X509_verify_cert(check.get()) == 1) return {};
  const int error = X509_STORE_CTX_get_error(check.get());
  const X509* rejected = X509_STORE_CTX_get_current_cert(check.get());
  const std::string subject = subject_of(rejected != nullptr ? rejected : chain.front());
  if (error == X509_V_ERR_INVALID_PURPOSE) {
    return fmt::format("{0} is not for {1} use; its keyUsage or extendedKeyUsage rules out {1}Auth",
                       subject, is_server ? "server" : "client");
  }
  return fmt::format("{} will be refused: {}", subject, X509_verify_cert_error_string(error));
}

std::string check_chain(const Chain& chain, TlsSide side) {
  for (X509* each : chain) {
    if (std::string problem = check_dates(each); !problem.empty()) return problem;
    if (std::string problem = check_strength(each); !problem.empty()) return problem;
  }
  if (EVP_PKEY_is_a(X509_get0_pubkey(chain.front()), "DSA") == 1) {
    return subject_of(chain.front()) + " has a DSA key, which TLS has dropped; use RSA or P-256";
  }
  return verify_chain(chain, side);
}

// Empty unless the key is on a curve that TLS 1.3 does not ask everyone to support.
std::string rare_curve_of(const EVP_PKEY* key) {
  std::array<char, 64> name{};
  if (EVP_PKEY_is_a(key, "EC") != 1 ||
      EVP_PKEY_get_group_name(key, name.data(), name.size(), nullptr) != 1) {
    return {};
  }
  const std::string curve = name.data();
  return curve == "prime256v1" || curve == "secp384r1" || curve == "secp521r1" ? "" : curve;
}

std::vector<std::string> find_warnings(const Certificates& certificates, TlsSide side) {
  X509* leaf = certificates.front().get();
  std::vector<std::string> warnings;
  if (side == TlsSide::kServer && X509_get_ext_by_NID(leaf, NID_subject_alt_name, -1) < 0) {
    warnings.emplace_back(
        "has no subjectAltName, so browsers and many other clients will refuse it");
  }
  if (certificates.size() > 1 && !is_self_signed(leaf) &&
      find_issuer(leaf, certificates) == nullptr) {
    warnings.push_back(fmt::format(
        "has a chain without its issuer, {}, so only peers that have that one will accept it",
        issuer_of(leaf)));
  }
  if ((X509_get_key_usage(leaf) & KU_DIGITAL_SIGNATURE) == 0) {
    warnings.emplace_back("has a keyUsage without digitalSignature, so many peers will refuse it");
  }
  if (const std::string curve = rare_curve_of(X509_get0_pubkey(leaf)); !curve.empty()) {
    warnings.push_back(fmt::format("has a key on the curve {}, which few peers support", curve));
  }
  return warnings;
}

void install_chain(SSL_CTX* context, const Certificates& certificates, EVP_PKEY* key,
                   const PemFile& file) {
  bool is_accepted = SSL_CTX_use_certificate(context, certificates.front().get()) == 1 &&
                     SSL_CTX_use_PrivateKey(context, key) == 1;
  for (std::size_t at = 1; is_accepted && at < certificates.size(); ++at) {
    is_accepted = SSL_CTX_ctrl(context, SSL_CTRL_CHAIN_CERT, 1, certificates[at].get()) == 1;
  }
  if (!is_accepted) file.refuse_with_error("OpenSSL will not present it");
}

}  // namespace

Identity load_identity(SSL_CTX* context, TlsSide side, const PemFile& chain_file,
                       const PemFile& key_file) {
  const Certificates certificates = chain_file.read_certificates();
  const Handle<EVP_PKEY> key = key_file.read_key();
  require_matching_certificate_first(certificates, key.get(), chain_file, key_file);
  const Chain chain = chain_in(certificates);
  if (const std::string problem = check_chain(chain, side); !problem.empty()) {
    chain_file.refuse(problem);
  }

  const X509* first_to_expire = *std::ranges::min_element(chain, {}, expiry_of);
  Identity identity{subject_of(chain.front()), expiry_of(first_to_expire),
                    subject_of(first_to_expire)};
  for (const std::string& warning : find_warnings(certificates, side)) {
    identity.warnings.push_back(fmt::format("{} {}", chain_file.name(), warning));
  }
  ERR_clear_error();  // The checks leave some behind.
  install_chain(context, certificates, key.get(), chain_file);
  return identity;
}

}  // namespace holler::net
