#pragma once

#include <sys/socket.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/net/handles.h"

// Addresses, and the calls on sockets that libevent does not make.
namespace holler::net {

struct Address {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);

  // From an address as the network has it: 4 bytes for IPv4, or 16 for IPv6.
  static Address from_bytes(std::string_view host, std::uint16_t port);
  // Accepts only numeric addresses.
  static std::optional<Address> parse(int family, std::string_view host, std::uint16_t port);

  std::string host() const;
  std::uint16_t port() const;
  void set_port(std::uint16_t port);
  std::string text() const;  // "127.0.0.1:4655" or "[::1]:4655"
  // The range that one client probably controls: an IPv4 address, or a /64 of IPv6.
  std::string network() const;
  bool is_loopback() const;
  bool is_any() const;

  const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(&storage); }
  sockaddr* raw() { return reinterpret_cast<sockaddr*>(&storage); }
};

// Blocks. Throws an error message for the user.
std::vector<Address> resolve(const std::string& host);

// Listens on one port (0 picks a free one) of each address that this machine has. Connections
// inherit the sockets' options. Throws std::system_error.
std::vector<Descriptor> listen_on(const std::vector<Address>& addresses, std::uint16_t port);

Address local_address(int socket);
// Its family is AF_UNSPEC if the peer is gone.
Address peer_address(int socket);
std::string peer_text(int socket);

// Lets the kernel accept a few last bytes, even if the peer has stopped reading.
void lift_unsent_limit(int socket);
// Makes closing send a reset, which tells the peer that what it got is incomplete.
void reset_on_close(int socket);

}  // namespace holler::net
