#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <system_error>
#include <utility>

namespace holler::bench {

// Passes on the result of a system call, or throws its error.
template <typename Result>
Result checked(Result result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

inline Descriptor tcp_socket() {
  return Descriptor(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
}

inline Descriptor new_epoll() {
  return Descriptor(checked(::epoll_create1(EPOLL_CLOEXEC), "epoll_create1"));
}

inline void switch_on(const Descriptor& socket, int level, int option) {
  const int on = 1;
  checked(::setsockopt(socket.get(), level, option, &on, sizeof on), "setsockopt");
}

// The address 127.0.0.`host`:`port`.
class Loopback {
 public:
  explicit Loopback(std::uint16_t port, std::uint32_t host = 1)
      : address_{.sin_family = AF_INET,
                 .sin_port = htons(port),
                 .sin_addr = {htonl(INADDR_LOOPBACK - 1 + host)}} {}

  void bind(const Descriptor& socket) { checked(::bind(socket.get(), raw(), size_), "bind"); }
  void connect(const Descriptor& socket) {
    checked(::connect(socket.get(), raw(), size_), "connect");
  }

  // Binds the socket to a port that the system chooses, and returns that port.
  static std::uint16_t bind_free_port(const Descriptor& socket) {
    Loopback any(0);
    any.bind(socket);
    checked(::getsockname(socket.get(), any.raw(), &any.size_), "getsockname");
    return ntohs(any.address_.sin_port);
  }

 private:
  sockaddr* raw() { return reinterpret_cast<sockaddr*>(&address_); }

  sockaddr_in address_;
  socklen_t size_ = sizeof address_;
};

}  // namespace holler::bench
