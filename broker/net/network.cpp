#include "broker/net/network.h"

#include <netinet/in.h>

#include <cstring>

#include "broker/core/text/units.h"

namespace holler::net {

std::optional<Network> Network::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::string_view host = text.substr(0, slash);
  const bool is_v6 = host.find(':') != std::string_view::npos;
  const auto address = Address::parse(is_v6 ? AF_INET6 : AF_INET, host, 0);
  const std::uint64_t width = is_v6 ? 128 : 32;
  const auto prefix =
      slash == std::string_view::npos ? width : core::parse_number(text.substr(slash + 1));
  if (!address || !prefix || *prefix > width) return std::nullopt;
  const Network network(bits_of(*address), *prefix + 128 - width, text);
  return network.contains(*address) ? std::optional(network) : std::nullopt;
}

bool Network::contains(const Address& address) const {
  return address.storage.ss_family != AF_UNSPEC && masked(bits_of(address)) == bits_;
}

Network::Bits Network::bits_of(const Address& address) {
  Bits bits{};
  if (address.storage.ss_family == AF_INET6) {
    std::memcpy(bits.data(), &reinterpret_cast<const sockaddr_in6*>(address.raw())->sin6_addr, 16);
  } else {
    bits[10] = bits[11] = 0xFF;
    std::memcpy(&bits[12], &reinterpret_cast<const sockaddr_in*>(address.raw())->sin_addr, 4);
  }
  return bits;
}

Network::Bits Network::masked(Bits bits) const {
  for (std::size_t bit = prefix_; bit < 128; ++bit) {
    bits[bit / 8] &= static_cast<std::uint8_t>(~(0x80U >> (bit % 8)));
  }
  return bits;
}

}  // namespace holler::net
