#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/net/socket.h"

namespace holler::net {

// A range of addresses, such as 10.0.0.0/8, fd00::/64 or one address alone.
class Network {
 public:
  // Refuses bits beyond the prefix, since 10.0.0.5/24 could mean one host or all its neighbours.
  static std::optional<Network> parse(std::string_view text);

  // An IPv4 address matches in either family's form.
  bool contains(const Address& address) const;
  // The text that it was parsed from.
  explicit operator std::string() const { return text_; }

 private:
  using Bits = std::array<std::uint8_t, 16>;  // IPv4 as IPv6 maps it.

  Network(Bits bits, std::size_t prefix, std::string_view text)
      : bits_(bits), prefix_(prefix), text_(text) {}
  static Bits bits_of(const Address& address);
  Bits masked(Bits bits) const;

  Bits bits_;
  std::size_t prefix_;
  std::string text_;
};

}  // namespace holler::net
