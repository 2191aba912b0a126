// A PROXY header reads the same however it is cut up and whatever follows it, and no input keeps
// the broker waiting beyond the largest header.

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/net/network.h"
#include "broker/net/proxy/proxy_header.h"
#include "tests/fuzz/require.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using holler::require;
  using holler::net::parse_proxy_header;
  using holler::net::ProxyHeader;
  using Kind = ProxyHeader::Kind;

  const std::string bytes(data, data + size);
  holler::net::Network::parse(bytes);
  const ProxyHeader header = parse_proxy_header(bytes);
  const ProxyHeader followed = parse_proxy_header(bytes + std::string(ProxyHeader::kLargest, 'x'));
  require(followed.kind != Kind::kNeedMore, "the largest header is enough to judge");
  if (header.kind == Kind::kNeedMore) return 0;
  require(followed.kind == header.kind && followed.size == header.size,
          "more input does not change the result");
  if (header.kind == Kind::kMalformed) return 0;

  require(header.size <= size, "it lies within the input");
  for (std::size_t cut = 0; cut < header.size; ++cut) {
    require(parse_proxy_header(bytes.substr(0, cut)).kind == Kind::kNeedMore, "a part waits");
  }
  const ProxyHeader alone = parse_proxy_header(bytes.substr(0, header.size));
  const auto client_of = [](const ProxyHeader& one) {
    return one.client ? one.client->text() : "";
  };
  require(alone.kind == Kind::kComplete && client_of(alone) == client_of(header), "it reads alone");
  if (header.client) {
    const auto network = holler::net::Network::parse(header.client->host());
    require(network && network->contains(*header.client), "the client is an address");
  }
  return 0;
}
