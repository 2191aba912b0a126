#include "broker/cluster/valkey/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <stdexcept>

#include "broker/core/text/text.h"
#include "broker/net/tls/identity.h"

namespace holler::cluster {
namespace {

void trust_authorities(SSL_CTX* context, const std::filesystem::path& ca) {
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (ca.empty()) {
    SSL_CTX_set_default_verify_paths(context);
    return;
  }
  if (SSL_CTX_load_verify_file(context, ca.c_str()) != 1) {
    ERR_clear_error();
    throw std::runtime_error("cannot read certificates from " + core::quote(ca.string()) +
                             "; --cluster-ca takes a PEM file");
  }
  // What the user names is trusted, even if it is not a root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
}

}  // namespace

net::TlsConfig tls_config(const Settings& settings) {
  return {net::TlsSide::kClient,
          {settings.ca, settings.certificate, settings.key},
          [settings](SSL_CTX* context) {
            trust_authorities(context, settings.ca);
            if (settings.certificate.empty()) return net::Identity();
            return net::load_identity(context, net::TlsSide::kClient,
                                      {"cluster certificate", settings.certificate},
                                      {"cluster key", settings.key});
          }};
}

}  // namespace holler::cluster
