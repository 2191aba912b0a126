#include "broker/net/config/address_types.h"

#include <algorithm>
#include <functional>
#include <string_view>

#include "broker/core/config/value_types.h"

namespace holler::net {
namespace {

bool is_host(std::string_view text) {
  const auto is_allowed = [](char c) {
    return core::is_letter(c) || (c >= '0' && c <= '9') ||
           std::string_view("-._:%[]").find(c) != std::string_view::npos;
  };
  return !text.empty() && std::ranges::all_of(text, is_allowed);
}

// An IPv6 address has several colons, or has them in brackets.
bool has_port(std::string_view host) {
  return host.starts_with('[') ? !host.ends_with(']') : std::ranges::count(host, ':') == 1;
}

// A browser sends neither a trailing slash nor the scheme's default port.
std::optional<std::string> parse_origin(std::string_view text) {
  std::string origin = core::in_lower_case(text);
  if (origin.ends_with('/')) origin.pop_back();
  if (origin.ends_with(origin.starts_with("https://") ? ":443" : ":80")) {
    origin.erase(origin.rfind(':'));
  }
  const std::size_t scheme = origin.find("://");
  const bool is_valid = scheme != std::string::npos && is_host(origin.substr(0, scheme)) &&
                        is_host(origin.substr(scheme + 3));
  return is_valid ? std::optional(origin) : std::nullopt;
}

}  // namespace

core::ValueType<std::optional<std::uint16_t>> port_number() {
  using Port = std::optional<std::uint16_t>;
  return {"PORT", "off or a number from 0 to 65535",
          [](std::string_view text) -> std::optional<Port> {
            if (core::equal_ignoring_case(text, "off")) return std::make_optional<Port>();
            const auto number = core::parse_number(text);
            if (!number || *number > UINT16_MAX) return std::nullopt;
            return Port(static_cast<std::uint16_t>(*number));
          },
          [](Port port) { return port ? std::to_string(*port) : "off"; }};
}

core::ValueType<std::string> host_name() {
  return {"HOST", "a name or an address, without a port",
          [](std::string_view text) -> std::optional<std::string> {
            if (has_port(text)) return std::nullopt;
            if (text.starts_with('[')) text = text.substr(1, text.size() - 2);
            return is_host(text) ? std::optional(std::string(text)) : std::nullopt;
          },
          std::identity()};
}

core::ValueType<std::vector<Network>> network_list() {
  return core::list_of<Network>(
      "addresses, or networks from their first address, such as 10.0.0.5,10.1.0.0/16",
      Network::parse);
}

core::ValueType<std::vector<std::string>> host_list() {
  return core::list_of<std::string>(
      "names without a scheme or a port, such as broker.example.com", [](std::string_view text) {
        return is_host(text) && !has_port(text) ? std::optional(core::in_lower_case(text))
                                                : std::nullopt;
      });
}

core::ValueType<std::vector<std::string>> origin_list() {
  return core::list_of<std::string>(
      "origins without a path or a wildcard, such as https://app.example.com", parse_origin);
}

}  // namespace holler::net
