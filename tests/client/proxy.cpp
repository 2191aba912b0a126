#include "tests/client/proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <vector>

namespace holler::test {
namespace {

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// Accepted sockets inherit both options.
Descriptor abrupt_socket() {
  Descriptor socket(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  const int on = 1;
  const linger reset_on_close{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &reset_on_close, sizeof(reset_on_close));
  return socket;
}

}  // namespace

Proxy::Proxy(std::uint16_t target) : target_(target), listener_(abrupt_socket()) {
  sockaddr_in address = loopback(0);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  checked(::bind(listener_.get(), generic, size), "bind");
  checked(::listen(listener_.get(), SOMAXCONN), "listen");
  checked(::getsockname(listener_.get(), generic, &size), "getsockname");
  port_ = ntohs(address.sin_port);
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) turn();
  });
}

void Proxy::cut() {
  cutting_ = true;
  cutting_.wait(true);
}

void Proxy::turn() {
  std::vector<pollfd> watched{{listener_.get(), POLLIN}};
  for (const auto& [client, server] : pairs_) {
    watched.insert(watched.end(), {{client.get(), POLLIN}, {server.get(), POLLIN}});
  }
  ::poll(watched.data(), watched.size(), 2);
  if (cutting_) {
    pairs_.clear();
    cutting_ = false;
    cutting_.notify_all();
  }
  pairs_.remove_if([&](const Pair& pair) {
    return !relay(pair.client, pair.server, true) || !relay(pair.server, pair.client, false);
  });
  if (watched.front().revents != 0) accept();
}

void Proxy::accept() {
  Pair pair{Descriptor(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)),
            abrupt_socket()};
  const sockaddr_in address = loopback(target_);
  if (!down_ && ::connect(pair.server.get(), reinterpret_cast<const sockaddr*>(&address),
                          sizeof(address)) == 0) {
    pairs_.push_back(std::move(pair));
  }
}

// False once the pair is over. It may block in send(), as both ends always read.
bool Proxy::relay(const Descriptor& from, const Descriptor& to, bool from_client) {
  std::array<char, 65'536> bytes;
  const ssize_t result = ::recv(from.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (result <= 0) return silent_ || (result < 0 && errno == EAGAIN);
  const auto size = static_cast<std::size_t>(result);
  if (!silent_) return ::send(to.get(), bytes.data(), size, MSG_NOSIGNAL) == result;
  if (from_client) swallowed_ += size;
  return true;
}

}  // namespace holler::test
