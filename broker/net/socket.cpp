#include "broker/net/socket.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <stdexcept>
#include <system_error>

#include "broker/core/text/text.h"
#include "broker/core/text/units.h"
#include "client/common/platform.h"

namespace holler::net {
namespace {

void set_connection_options(int socket) {
  platform::set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  platform::set_socket_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  platform::shorten_keepalive(socket);
  // Keeps a backlog in the broker, where it is counted, and leaves room for lift_unsent_limit.
  platform::limit_unsent_bytes(socket, static_cast<int>(core::kMiB));
}

}  // namespace

Address Address::from_bytes(std::string_view host, std::uint16_t port) {
  Address address;
  if (host.size() == sizeof(in6_addr)) {
    address.storage.ss_family = AF_INET6;
    address.size = sizeof(sockaddr_in6);
    std::memcpy(&reinterpret_cast<sockaddr_in6*>(address.raw())->sin6_addr, host.data(), 16);
  } else {
    address.storage.ss_family = AF_INET;
    address.size = sizeof(sockaddr_in);
    std::memcpy(&reinterpret_cast<sockaddr_in*>(address.raw())->sin_addr, host.data(), 4);
  }
  address.set_port(port);
  return address;
}

std::optional<Address> Address::parse(int family, std::string_view host, std::uint16_t port) {
  std::array<char, sizeof(in6_addr)> bytes{};
  if (host.find('\0') != std::string_view::npos ||
      ::inet_pton(family, std::string(host).c_str(), bytes.data()) != 1) {
    return std::nullopt;
  }
  return from_bytes({bytes.data(), family == AF_INET6 ? sizeof(in6_addr) : sizeof(in_addr)}, port);
}

std::string Address::host() const {
  std::array<char, NI_MAXHOST> name{};
  ::getnameinfo(raw(), size, name.data(), name.size(), nullptr, 0, NI_NUMERICHOST);
  return name.data();
}

std::string Address::network() const {
  Address copy = *this;
  in6_addr& bits = reinterpret_cast<sockaddr_in6*>(copy.raw())->sin6_addr;
  if (storage.ss_family != AF_INET6 || IN6_IS_ADDR_V4MAPPED(&bits) || is_loopback()) return host();
  std::fill_n(bits.s6_addr + 8, 8, 0);
  return copy.host() + "/64";
}

// The port is at the same place in both families.
std::uint16_t Address::port() const {
  return ntohs(reinterpret_cast<const sockaddr_in*>(raw())->sin_port);
}

void Address::set_port(std::uint16_t port) {
  reinterpret_cast<sockaddr_in*>(raw())->sin_port = htons(port);
}

std::string Address::text() const {
  return (storage.ss_family == AF_INET6 ? "[" + host() + "]" : host()) + ":" +
         std::to_string(port());
}

bool Address::is_loopback() const {
  const std::string name = host();
  return name.starts_with("127.") || name == "::1" || name.starts_with("::ffff:127.");
}

bool Address::is_any() const { return host() == "0.0.0.0" || host() == "::"; }

std::vector<Address> resolve(const std::string& host) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int failure = ::getaddrinfo(host.c_str(), nullptr, &hints, &first); failure != 0) {
    throw std::runtime_error("cannot find the host " + core::quote(host) + " (" +
                             ::gai_strerror(failure) + "); give --host a name or an address");
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(first, ::freeaddrinfo);
  std::vector<Address> addresses;
  for (const addrinfo* info = first; info != nullptr; info = info->ai_next) {
    Address address{.size = info->ai_addrlen};
    std::memcpy(address.raw(), info->ai_addr, info->ai_addrlen);
    if (std::ranges::count(addresses, address.host(), &Address::host) == 0) {
      addresses.push_back(address);
    }
  }
  return addresses;
}

std::vector<Descriptor> listen_on(const std::vector<Address>& addresses, std::uint16_t port) {
  std::vector<Descriptor> sockets;
  int failure = 0;
  for (Address address : addresses) {
    address.set_port(port);
    Descriptor socket(platform::open_tcp_socket(address.storage.ss_family));
    const int number = socket.get();
    if (number >= 0) {
      platform::set_socket_option(number, SOL_SOCKET, SO_REUSEADDR, 1);
      platform::set_socket_option(number, IPPROTO_IPV6, IPV6_V6ONLY, 0);
      set_connection_options(number);
    }
    // The kernel lowers the backlog to its own maximum.
    if (number >= 0 && ::bind(number, address.raw(), address.size) == 0 &&
        ::listen(number, INT_MAX) == 0) {
      port = local_address(number).port();
      sockets.push_back(std::move(socket));
      continue;
    }
    failure = errno;
    // "localhost" names ::1 even where IPv6 is off.
    if (failure != EADDRNOTAVAIL && failure != EAFNOSUPPORT) {
      throw std::system_error(failure, std::generic_category());
    }
  }
  if (sockets.empty()) throw std::system_error(failure, std::generic_category());
  return sockets;
}

Address local_address(int socket) {
  Address address;
  ::getsockname(socket, address.raw(), &address.size);
  return address;
}

Address peer_address(int socket) {
  Address address;
  ::getpeername(socket, address.raw(), &address.size);
  return address;
}

std::string peer_text(int socket) {
  const Address address = peer_address(socket);
  return address.storage.ss_family == AF_UNSPEC ? "gone" : address.text();
}

void lift_unsent_limit(int socket) { platform::limit_unsent_bytes(socket, INT_MAX); }

void reset_on_close(int socket) {
  const linger at_once{1, 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

}  // namespace holler::net
