#include "broker/protocols/http/codec/forwarding.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/core/text/text.h"
#include "broker/core/text/units.h"

namespace holler::http {
namespace {

// 192.0.2.1, 192.0.2.1:80, 2001:db8::1, [2001:db8::1] or [2001:db8::1]:80.
std::optional<net::Address> parse_hop(std::string_view text) {
  std::optional<std::uint64_t> port = 0;
  const std::size_t colon = text.rfind(':');
  if (colon != std::string_view::npos &&
      (colon == text.find(':') || text.substr(0, colon).ends_with(']'))) {
    port = core::parse_number(text.substr(colon + 1));
    text = text.substr(0, colon);
  }
  if (!port || *port > UINT16_MAX) return std::nullopt;
  const bool is_bracketed = text.starts_with('[') && text.ends_with(']');
  if (is_bracketed) text = text.substr(1, text.size() - 2);
  const bool is_v6 = is_bracketed || text.find(':') != std::string_view::npos;
  return net::Address::parse(is_v6 ? AF_INET6 : AF_INET, text, static_cast<std::uint16_t>(*port));
}

}  // namespace

bool is_proxy(const net::Address& address, std::span<const net::Network> proxies) {
  return std::ranges::any_of(proxies,
                             [&](const net::Network& range) { return range.contains(address); });
}

net::Address find_client(const Request& request, const net::Address& peer,
                         std::span<const net::Network> proxies) {
  net::Address client = peer;
  std::vector<std::string_view> hops = request.elements("x-forwarded-for");
  for (; !hops.empty() && is_proxy(client, proxies); hops.pop_back()) {
    const auto hop = parse_hop(hops.back());
    if (!hop) break;  // Such as "unknown". The proxy that wrote it counts as the client.
    client = *hop;
  }
  return client;
}

// Of several values, only the last is certain to be a proxy's.
void restore_host_and_scheme(Request& request) {
  if (const auto schemes = request.elements("x-forwarded-proto"); !schemes.empty()) {
    const auto is = [&](std::string_view name) {
      return core::equal_ignoring_case(schemes.back(), name);
    };
    // Some proxies name a WebSocket's own scheme.
    if (is("http") || is("ws")) request.scheme = "http";
    if (is("https") || is("wss")) request.scheme = "https";
  }
  if (const auto hosts = request.elements("x-forwarded-host"); !hosts.empty()) {
    Field host{"host", std::string(hosts.back())};
    request.replaced_host = request.field("host").value_or("");
    std::erase_if(request.fields, [](const Field& field) { return field.name == "host"; });
    request.fields.push_back(std::move(host));
  }
}

}  // namespace holler::http
