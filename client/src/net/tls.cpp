#include "client/src/net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <cerrno>

#include "client/src/errors.h"

namespace holler::detail {
namespace {

std::string openssl_reason(unsigned long error) {
  if (ERR_SYSTEM_ERROR(error)) return std::string(system_failure(ERR_GET_REASON(error)).text());
  const char* const reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "OpenSSL gives no reason";
}

// The oldest of OpenSSL's errors is the cause of the others.
[[noreturn]] void refuse_file(const std::string& role, const std::string& path) {
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  std::string why = openssl_reason(error);
  if (ERR_GET_LIB(error) == ERR_LIB_X509 && ERR_GET_REASON(error) == X509_R_KEY_VALUES_MISMATCH) {
    why = "it is not the key of that certificate";
  } else if (!ERR_SYSTEM_ERROR(error)) {
    why += "; it must be PEM, and not encrypted";
  }
  throw Error(Error::kTls, "cannot use " + path + " as the " + role + ": " + why);
}

void load_trust(SSL_CTX* context, const std::string& ca_file) {
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(context);
    return;
  }
  if (SSL_CTX_load_verify_file(context, ca_file.c_str()) != 1) refuse_file("CA file", ca_file);
  // What the user names is trusted, even if it is not a root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
}

void load_identity(SSL_CTX* context, const TlsOptions& options) {
  if (options.cert_file.empty()) {
    if (options.key_file.empty()) return;
    throw Error(Error::kTls, "there is a key file, but no client certificate");
  }
  // OpenSSL would ask for a passphrase on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_use_certificate_chain_file(context, options.cert_file.c_str()) != 1) {
    refuse_file("client certificate", options.cert_file);
  }
  const std::string& key = options.key_file.empty() ? options.cert_file : options.key_file;
  if (SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    refuse_file("client's key", key);
  }
}

// A certificate has neither an IPv6 zone nor a final dot, and SNI takes no address.
void expect_name(SSL* session, std::string name) {
  name = name.substr(0, name.find('%'));
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name.c_str()) == 1) return;
  if (name.ends_with('.')) name.pop_back();
  SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // OpenSSL takes an empty name for any, and one that starts with a dot for a whole domain.
  if (name.c_str()[0] == '\0' || name.front() == '.' || SSL_set1_host(session, name.c_str()) != 1 ||
      SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, name.data()) !=
          1) {
    throw Error(Error::kTls, "no certificate can be checked against the name \"" + name + '"');
  }
}

std::string certificate_problem(SSL* session) {
  switch (const long result = SSL_get_verify_result(session)) {
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
      return "has an unknown issuer; give the issuer's certificate as the CA file";
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return "is for another host; use a name that it lists, in the URL or as the server name";
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return "has expired, or its issuer's has";
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return "is not valid yet; check the clocks";
    default:
      return std::string("is not acceptable: ") + X509_verify_cert_error_string(result);
  }
}

}  // namespace

Owned<SSL> make_tls_session(const TlsOptions& options, const std::string& host) {
  // A client in a global variable still sends while the program exits.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
  ERR_clear_error();
  const Owned<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (!context) throw Error(Error::kTls, openssl_reason(ERR_get_error()));
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  // Frames carry their size, so a stream that is cut short cannot pass for a whole one.
  SSL_CTX_set_options(context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
  load_trust(context.get(), options.ca_file);
  load_identity(context.get(), options);

  Owned<SSL> session(SSL_new(context.get()), SSL_free);
  if (!session) throw system_failure(ENOMEM);
  expect_name(session.get(), options.server_name.empty() ? host : options.server_name);
  return session;
}

void record_fatal_alert(SSL* session, unsigned long& error) {
  SSL_set_app_data(session, &error);
  SSL_set_info_callback(session, [](const SSL* own, int where, int alert) {
    if ((where & SSL_CB_READ_ALERT) != SSL_CB_READ_ALERT || alert >> 8 != SSL3_AL_FATAL) return;
    const int reason = SSL_AD_REASON_OFFSET + (alert & 0xFF);
    *static_cast<unsigned long*>(SSL_get_app_data(own)) = ERR_PACK(ERR_LIB_SSL, 0, reason);
  });
}

Error tls_failure(SSL* session, unsigned long error) {
  if (SSL_get_verify_result(session) != X509_V_OK) {
    return {Error::kTls, "the broker's certificate " + certificate_problem(session)};
  }
  switch (ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0) {
    case SSL_R_WRONG_VERSION_NUMBER:
    case SSL_R_PACKET_LENGTH_TOO_LONG:
      return {Error::kTls,
              "that port answers without TLS; write holler://, or give it a certificate"};
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
      return {Error::kTls, "the broker requires a client certificate"};
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
      return {Error::kTls, "the broker does not know the issuer of the client certificate"};
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
      return {Error::kTls, "the client certificate has expired"};
    case SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE:
      return {Error::kTls, "the broker refused the handshake; it may require a client certificate"};
    default:
      return {Error::kTls, "TLS failed: " + openssl_reason(error)};
  }
}

}  // namespace holler::detail
