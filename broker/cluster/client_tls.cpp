#include "broker/cluster/client_tls.h"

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

void ClientTls::renew() {
  const std::array stamps{net::FileStamp(settings_.ca), net::FileStamp(settings_.certificate),
                          net::FileStamp(settings_.key)};
  if (context_ && stamps == loaded_) return;
  auto fresh = net::own(SSL_CTX_new(TLS_client_method()));
  SSL_CTX_set_min_proto_version(fresh.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(fresh.get(), SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
  trust_authorities(fresh.get(), settings_.ca);
  if (has_certificate()) {
    warnings_ = net::load_identity(fresh.get(), net::TlsSide::kClient,
                                   {"cluster certificate", settings_.certificate},
                                   {"cluster key", settings_.key})
                    .warnings;
  }
  context_ = std::move(fresh);
  loaded_ = stamps;
}

net::Handle<ssl_st> ClientTls::new_session(std::string host) const {
  auto session = net::own(SSL_new(context_.get()));
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session.get()), host.c_str()) != 1) {
    if (host.ends_with('.')) host.pop_back();
    if (SSL_set1_host(session.get(), host.c_str()) != 1) throw std::bad_alloc();
    SSL_ctrl(session.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
  }
  return session;
}

}  // namespace holler::cluster
