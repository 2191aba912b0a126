#include "tests/support/tls_cipher.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <stdexcept>

namespace holler::test {

TlsCipher::TlsCipher() : session_(nullptr, SSL_free) {
  static const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> kContext(
      SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  session_.reset(SSL_new(kContext.get()));
  SSL_set_bio(session_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_connect(session_.get());
}

void TlsCipher::decrypt(std::string_view wire, std::string& text) {
  const std::scoped_lock lock(mutex_);
  BIO_write(SSL_get_rbio(session_.get()), wire.data(), static_cast<int>(wire.size()));
  ERR_clear_error();
  static thread_local std::array<char, 16384> record;
  std::size_t size = 0;
  while (SSL_read_ex(session_.get(), record.data(), record.size(), &size) == 1) {
    text.append(record.data(), size);
  }
  if (const char* reason = ERR_reason_error_string(ERR_peek_error())) {
    throw std::runtime_error(std::string("TLS: ") + reason);
  }
}

std::string TlsCipher::encrypt(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  if (!text.empty() && SSL_write(session_.get(), text.data(), static_cast<int>(text.size())) <= 0) {
    throw std::runtime_error("TLS: cannot write");
  }
  return take_output();
}

std::string TlsCipher::close_notify() {
  const std::scoped_lock lock(mutex_);
  SSL_shutdown(session_.get());
  return take_output();
}

std::string TlsCipher::take_output() {
  BIO* output = SSL_get_wbio(session_.get());
  std::string wire(BIO_ctrl_pending(output), '\0');
  BIO_read(output, wire.data(), static_cast<int>(wire.size()));
  return wire;
}

bool TlsCipher::is_ready() const {
  const std::scoped_lock lock(mutex_);
  return SSL_is_init_finished(session_.get()) == 1;
}

bool TlsCipher::has_seen_close_notify() const {
  const std::scoped_lock lock(mutex_);
  return (SSL_get_shutdown(session_.get()) & SSL_RECEIVED_SHUTDOWN) != 0;
}

}  // namespace holler::test
