#include "broker/net/tls/tls.h"

#include <openssl/ssl.h>
#include <sys/stat.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "broker/net/tls/client_authorities.h"

namespace holler::net {
namespace {

TlsContext::Stamps stamps_of(const TlsConfig& config) {
  return {config.files.begin(), config.files.end()};
}

Identity load_server_files(SSL_CTX* context, const TlsSettings& settings) {
  if (settings.require_client_certificate && settings.client_ca.empty()) {
    throw std::runtime_error("client certificates are required, but no client CA is named");
  }
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");  // For 1.2; 1.3 has no others.
  // No session is resumed, so each connection's certificate is checked anew.
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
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
  return identity;
}

}  // namespace

FileStamp::FileStamp(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  std::error_code ignored;
  resolved = std::filesystem::canonical(path, ignored);
  written = std::filesystem::last_write_time(path, ignored);
  changed = status.st_ctime;
  inode = status.st_ino;
  size = status.st_size;
}

TlsConfig server_tls_config(const TlsSettings& settings) {
  return {TlsSide::kServer,
          {settings.certificate, settings.key, settings.client_ca},
          [settings](SSL_CTX* context) { return load_server_files(context, settings); }};
}

Identity TlsContext::reload(const TlsConfig& config) {
  const std::scoped_lock lock(files_mutex_);
  Identity identity = load(config);
  config_ = config;
  return identity;
}

TlsContext::Renewal TlsContext::renew() {
  const std::scoped_lock lock(files_mutex_);
  Renewal renewal;
  try {
    if (stamps_of(config_) != loaded_stamps_) renewal.identity = load(config_);
    last_error_.clear();
  } catch (const std::exception& error) {
    if (std::exchange(last_error_, error.what()) != error.what()) renewal.new_error = last_error_;
  }
  return renewal;
}

TlsContext::Stamps TlsContext::stamps() const {
  const std::scoped_lock lock(files_mutex_);
  return stamps_of(config_);
}

Identity TlsContext::load(const TlsConfig& config) {
  // Taken first, so that a change during the reading is noticed later.
  Stamps before = stamps_of(config);
  Handle<ssl_ctx_st> new_context =
      own(SSL_CTX_new(config.side == TlsSide::kServer ? TLS_server_method() : TLS_client_method()));
  SSL_CTX_set_min_proto_version(new_context.get(), TLS1_2_VERSION);
  // Every protocol here delimits its own messages, so it notices a truncated one.
  SSL_CTX_set_options(new_context.get(), SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
  Identity identity = config.load(new_context.get());

  loaded_stamps_ = std::move(before);
  const std::scoped_lock lock(mutex_);
  context_.swap(new_context);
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
