#include "broker/net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <stdexcept>
#include <string>
#include <system_error>

namespace holler::net {
namespace {

[[noreturn]] void refuse_file(const std::string& role, const std::filesystem::path& path,
                              const std::string& expected) {
  const unsigned long error = ERR_peek_error();
  ERR_clear_error();
  const std::string start = "cannot use the TLS " + role + " '" + path.string() + "': ";
  if (ERR_SYSTEM_ERROR(error)) {
    throw std::runtime_error(start + std::generic_category().message(ERR_GET_REASON(error)));
  }
  const char* reason = ERR_reason_error_string(error);
  throw std::runtime_error(start + "it must be " + expected +
                           (reason == nullptr ? "" : std::string(" (") + reason + ")"));
}

void load_identity(SSL_CTX* context, const TlsSettings& settings) {
  // Or OpenSSL would ask at the terminal, with the broker standing still.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_use_certificate_chain_file(context, settings.certificate.c_str()) != 1) {
    refuse_file("certificate", settings.certificate, "a certificate in PEM format");
  }
  if (SSL_CTX_use_PrivateKey_file(context, settings.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    refuse_file("key", settings.key,
                "the certificate's own private key, in PEM format and with no passphrase");
  }
}

void ask_for_client_certificates(SSL_CTX* context, const TlsSettings& settings) {
  if (SSL_CTX_load_verify_file(context, settings.client_ca.c_str()) != 1) {
    refuse_file("client CA", settings.client_ca, "one or more certificates in PEM format");
  }
  // With these names, a browser offers only certificates that can work.
  SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(settings.client_ca.c_str()));
  const int demand = settings.require_client_certificate ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | demand, nullptr);
}

}  // namespace

void TlsContext::reload(const TlsSettings& settings) {
  if (settings.require_client_certificate && settings.client_ca.empty()) {
    throw std::runtime_error("client certificates are required, but no client CA is named");
  }
  ERR_clear_error();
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
  load_identity(context, settings);
  if (!settings.client_ca.empty()) ask_for_client_certificates(context, settings);

  const std::scoped_lock lock(mutex_);
  context_.swap(fresh);
}

// A session keeps its context alive.
Handle<ssl_st> TlsContext::new_session() const {
  const std::scoped_lock lock(mutex_);
  return own(SSL_new(context_.get()));
}

}  // namespace holler::net
