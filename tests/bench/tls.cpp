#include "tests/bench/tls.h"

#include <fcntl.h>
#include <openssl/ssl.h>

#include <csignal>
#include <stdexcept>

namespace holler::bench {
namespace {

SSL* new_tls_session() {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_client_method()),
                                                             SSL_CTX_free);
  SSL* const session = SSL_new(context.get());
  if (session == nullptr) throw std::runtime_error("OpenSSL cannot make a session");
  return session;
}

void skip_first_line(const Descriptor& socket) {
  char byte = 0;
  while (checked(::recv(socket.get(), &byte, 1, 0), "recv") == 1 && byte != '\n') continue;
}

}  // namespace

TlsStream::TlsStream(const Descriptor& socket, Handshake when)
    : session_(new_tls_session(), SSL_free) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // OpenSSL writes without MSG_NOSIGNAL.
  const timeval patience{.tv_sec = 10};
  checked(::setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience),
          "setsockopt");
  if (when == Handshake::kAfterFirstLine) skip_first_line(socket);
  SSL_set_mode(session_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  if (SSL_set_fd(session_.get(), socket.get()) != 1 || SSL_connect(session_.get()) != 1) {
    throw std::runtime_error("the TLS handshake failed");
  }
  checked(::fcntl(socket.get(), F_SETFL, O_NONBLOCK), "fcntl");
}

std::size_t TlsStream::write(std::string_view bytes) {
  std::size_t taken = 0;
  for (std::size_t size = 0; taken < bytes.size(); taken += size) {
    if (SSL_write_ex(session_.get(), &bytes[taken], bytes.size() - taken, &size) == 1) continue;
    if (SSL_get_error(session_.get(), 0) == SSL_ERROR_WANT_WRITE) break;
    throw std::runtime_error("the broker broke a TLS connection");
  }
  return taken;
}

std::optional<std::size_t> TlsStream::read(std::span<char> room) {
  std::size_t filled = 0;
  for (std::size_t size = 0; room.size() - filled >= SSL3_RT_MAX_PLAIN_LENGTH; filled += size) {
    if (SSL_read_ex(session_.get(), &room[filled], room.size() - filled, &size) == 1) continue;
    if (filled == 0 && SSL_get_error(session_.get(), 0) != SSL_ERROR_WANT_READ) return std::nullopt;
    break;
  }
  return filled;
}

}  // namespace holler::bench
