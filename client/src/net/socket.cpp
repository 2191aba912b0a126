#include "client/src/net/socket.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <unistd.h>

#include <cerrno>

#include "client/common/platform.h"
#include "client/src/errors.h"
#include "client/src/net/tls.h"

namespace holler::detail {
namespace {

constexpr std::size_t kLibeventReadSize = 4096;
constexpr std::size_t kLargestRead = 256 * 1024;
constexpr std::size_t kLargestWrite = 1024 * 1024;

// Closes the socket if no stream could be made of it.
Owned<bufferevent> own_stream(bufferevent* stream, int fd) {
  if (stream == nullptr) {
    ::close(fd);
    throw system_failure(ENOMEM);
  }
  // libevent closes the socket in the next loop iteration, which may never run, so shut it down
  // now.
  return {stream, [](bufferevent* finished) {
            if (const int open = bufferevent_getfd(finished); open >= 0) {
              ::shutdown(open, SHUT_RDWR);
            }
            bufferevent_free(finished);
          }};
}

// libevent's own sockets are inherited by child programs, and delay small writes.
Owned<bufferevent> open_stream(event_base* base, int family) {
  const int fd = platform::open_tcp_socket(family);
  if (fd < 0) throw system_failure(errno);
  platform::set_socket_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  return own_stream(bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE), fd);
}

}  // namespace

Socket::Socket(EventLoop& loop, const Address& address, Deadline deadline)
    : stream_(open_stream(loop.base(), address.storage.ss_family)),
      input_(std::make_unique_for_overwrite<char[]>(kLargestRead)) {
  watch_stream();
  if (bufferevent_socket_connect(stream_.get(), reinterpret_cast<const sockaddr*>(&address.storage),
                                 static_cast<int>(address.size)) != 0) {
    throw system_failure(errno);
  }
  while (!connected_) {
    if (end_errno_) throw system_failure(*end_errno_);
    if (Clock::now() >= deadline) throw system_failure(ETIMEDOUT);
    loop.wait(deadline);
  }
  bufferevent_enable(stream_.get(), EV_READ);
}

void Socket::start_tls(EventLoop& loop, const TlsOptions& options, const std::string& host,
                       Deadline deadline) {
  Owned<ssl_st> session = make_tls_session(options, host);
  record_fatal_alert(session.get(), tls_alert_);
  const int fd = bufferevent_getfd(stream_.get());
  bufferevent_setfd(stream_.get(), -1);
  stream_ =
      own_stream(bufferevent_openssl_socket_new(loop.base(), fd, session.release(),
                                                BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE),
                 fd);
  uses_tls_ = true;
  connected_ = false;
  watch_stream();
  bufferevent_enable(stream_.get(), EV_READ);
  while (!connected_) {
    if (end_errno_) throw_tls_failure();
    if (end_errno_ || Clock::now() >= deadline) {
      throw Error(Error::kUnreachable,
                  std::string("the connection was accepted, but ") +
                      (end_errno_ ? "closed" : "silent") +
                      " in the TLS handshake; a port without TLS takes holler://");
    }
    loop.wait(deadline);
  }
}

void Socket::watch_stream() {
  bufferevent_setcb(
      stream_.get(), nullptr, nullptr,
      [](bufferevent*, short what, void* self) { static_cast<Socket*>(self)->on_event(what); },
      this);
  bufferevent_set_max_single_write(stream_.get(), kLargestWrite);
}

void Socket::on_event(short what) {
  if ((what & BEV_EVENT_CONNECTED) != 0) {
    connected_ = true;
  } else if ((what & BEV_EVENT_WRITING) == 0) {
    end_errno_ = (what & BEV_EVENT_EOF) != 0 ? 0 : errno;
  } else if (uses_tls_ && !end_errno_) {
    // After a failed write, reading goes on: the broker's last results may still be there. libevent
    // disables it on a TLS stream.
    bufferevent_enable(stream_.get(), EV_READ);
  }
}

// Does nothing if TLS did not fail. libevent lists the newest error first, mixed with status codes.
void Socket::throw_tls_failure() const {
  unsigned long cause = tls_alert_;
  while (const unsigned long error = bufferevent_get_openssl_error(stream_.get())) {
    if (ERR_GET_LIB(error) != 0 && !ERR_SYSTEM_ERROR(error)) cause = error;
  }
  if (cause != 0) throw tls_failure(bufferevent_openssl_get_ssl(stream_.get()), cause);
}

// Writing through the bufferevent costs a loop iteration, so it gets only what send() did not take.
void Socket::send(std::string_view bytes) {
  if (!uses_tls_ && evbuffer_get_length(bufferevent_get_output(stream_.get())) == 0) {
    const ssize_t sent =
        ::send(bufferevent_getfd(stream_.get()), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  if (!bytes.empty() && bufferevent_write(stream_.get(), bytes.data(), bytes.size()) != 0) {
    throw system_failure(ENOMEM);
  }
}

std::string_view Socket::receive() {
  std::size_t size = bufferevent_read(stream_.get(), input_.get(), kLargestRead);
  if (size == 0 && end_errno_) {
    if (uses_tls_) throw_tls_failure();
    if (*end_errno_ == 0) throw Error(Error::kDisconnected, "the broker closed the connection");
    throw Error(Error::kDisconnected, system_failure(*end_errno_).text());
  }
  // libevent reads no more than this at a time, however much is waiting.
  if (size == kLibeventReadSize && !uses_tls_) {
    const ssize_t more =
        ::recv(bufferevent_getfd(stream_.get()), input_.get() + size, kLargestRead - size, 0);
    if (more > 0) size += static_cast<std::size_t>(more);
  }
  return {input_.get(), size};
}

}  // namespace holler::detail
