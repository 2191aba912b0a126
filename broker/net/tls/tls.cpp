#include "broker/net/tls/tls.h"

#include <openssl/ssl.h>

#include <stdexcept>
#include <string>

#include "broker/net/tls/client_authorities.h"

namespace holler::net {
namespace {

TlsContext::Stamps stamps_of(const TlsSettings& settings) {
  return {FileStamp(settings.certificate), FileStamp(settings.key), FileStamp(settings.client_ca)};
}

}  // namespace

Identity TlsContext::reload(const TlsSettings& settings) {
  const std::scoped_lock lock(files_mutex_);
  Identity identity = load(settings);
  settings_ = settings;
  return identity;
}

std::optional<Identity> TlsContext::renew() {
  const std::scoped_lock lock(files_mutex_);
  if (stamps_of(settings_) == loaded_) return std::nullopt;
  return load(settings_);
}

TlsContext::Stamps TlsContext::stamps() const {
  const std::scoped_lock lock(files_mutex_);
  return stamps_of(settings_);
}

Identity TlsContext::load(const TlsSettings& settings) {
  if (settings.require_client_certificate && settings.client_ca.empty()) {
    throw std::runtime_error("client certificates are required, but no client CA is named");
  }
  // First, so that a change during the reading is noticed later.
  const Stamps before = stamps_of(settings);
  Handle<ssl_ctx_st> fresh = own(SSL_CTX_new(TLS_server_method()));
  SSL_CTX* context = fresh.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");  // For 1.2; 1.3 has no others.
  // Every protocol here marks the end of a message itself, so a bare end of input hides nothing.
  SSL_CTX_set_options(context,
                      SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  // No session is resumed, so each connection's certificate is checked anew.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  Identity identity =
      load_identity(context, TlsSide::kServer, {"TLS certificate", settings.certificate},
                    {"TLS key", settings.key});
  if (!settings.client_ca.empty()) {
    const auto warnings = trust_client_authorities(context, {"TLS client CA", settings.client_ca},
                                                   settings.require_client_certificate);
    identity.warnings.insert(identity.warnings.end(), warnings.begin(), warnings.end());
  }

  loaded_ = before;
  const std::scoped_lock lock(mutex_);
  context_.swap(fresh);
  identity_ = identity;
  return identity;
}

Identity TlsContext::identity() const {
  const std::scoped_lock lock(mutex_);
  return identity_;
}

// A session keeps its context alive.
Handle<ssl_st> TlsContext::new_session() const {
  const std::scoped_lock lock(mutex_);
  return own(SSL_new(context_.get()));
}

}  // namespace holler::net
