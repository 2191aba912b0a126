#include "client/src/socket.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <cerrno>

namespace holler::detail {
namespace {

constexpr std::size_t kLibeventRead = 4096;
constexpr std::size_t kLargestRead = 256 * 1024;
constexpr std::size_t kLargestWrite = 1024 * 1024;

// libevent's own sockets are inherited by child programs, and delay small writes.
Owned<bufferevent> open_stream(event_base* base, int family) {
  const int fd = ::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (fd < 0) throw system_failure(errno);
  const int on = 1;
  ::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  bufferevent* stream = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
  if (stream == nullptr) {
    ::close(fd);
    throw system_failure(ENOMEM);
  }
  // Freeing is deferred to the loop's next turn, which never comes after the last connection.
  return {stream, [](bufferevent* finished) {
            ::shutdown(bufferevent_getfd(finished), SHUT_RDWR);
            bufferevent_free(finished);
          }};
}

}  // namespace

Socket::Socket(Loop& loop, const Address& address, Deadline deadline)
    : stream_(open_stream(loop.base(), address.storage.ss_family)),
      input_(std::make_unique_for_overwrite<char[]>(kLargestRead)) {
  bufferevent_setcb(
      stream_.get(), nullptr, nullptr,
      [](bufferevent*, short what, void* self) { static_cast<Socket*>(self)->on_event(what); },
      this);
  bufferevent_set_max_single_write(stream_.get(), kLargestWrite);
  if (bufferevent_socket_connect(stream_.get(), reinterpret_cast<const sockaddr*>(&address.storage),
                                 static_cast<int>(address.size)) != 0) {
    throw system_failure(errno);
  }
  while (!connected_) {
    if (end_) throw system_failure(*end_);
    if (Clock::now() >= deadline) throw system_failure(ETIMEDOUT);
    loop.wait(deadline);
  }
  bufferevent_enable(stream_.get(), EV_READ);
}

void Socket::on_event(short what) {
  if ((what & BEV_EVENT_CONNECTED) != 0) {
    connected_ = true;
  } else if ((what & BEV_EVENT_WRITING) == 0) {
    // After a failed write, reading goes on: the broker's last results may still be there.
    end_ = (what & BEV_EVENT_EOF) != 0 ? 0 : errno;
  }
}

// A write through the bufferevent costs a turn of the loop, so it gets only what is left over.
void Socket::send(std::string_view bytes) {
  if (evbuffer_get_length(bufferevent_get_output(stream_.get())) == 0) {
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
  if (size == 0 && end_) {
    if (*end_ == 0) throw Error(Error::kDisconnected, "the broker closed the connection");
    throw Error(Error::kDisconnected, system_failure(*end_).text());
  }
  // libevent reads no more than this at a time, however much is waiting.
  if (size == kLibeventRead) {
    const ssize_t more =
        ::recv(bufferevent_getfd(stream_.get()), input_.get() + size, kLargestRead - size, 0);
    if (more > 0) size += static_cast<std::size_t>(more);
  }
  return {input_.get(), size};
}

}  // namespace holler::detail
