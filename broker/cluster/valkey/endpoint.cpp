#include "broker/cluster/valkey/endpoint.h"

#include <algorithm>

#include "broker/core/text/text.h"
#include "broker/core/text/units.h"
#include "client/common/percent.h"

namespace holler::cluster {
namespace {

// A lone word is a password, as it is to valkey-cli.
bool read_login(std::string_view login, ValkeyEndpoint& server) {
  const bool has_user = login.find(':') != std::string_view::npos;
  const auto user = percent_decode(has_user ? core::take_until(login, ':') : "");
  const auto password = percent_decode(login);
  server.user = user.value_or("");
  server.password = password.value_or("");
  return user && password;
}

bool read_address(std::string_view address, ValkeyEndpoint& server) {
  const bool bracketed = address.starts_with('[');
  const std::size_t end = address.find(bracketed ? ']' : ':');
  if (bracketed && end == std::string_view::npos) return false;
  server.host = bracketed ? address.substr(1, end - 1) : address.substr(0, end);
  address.remove_prefix(server.host.size() + (bracketed ? 2 : 0));
  if (!address.empty()) {
    const std::uint64_t port = core::parse_number(address.substr(1)).value_or(0);
    if (address.front() != ':' || port == 0 || port > UINT16_MAX) return false;
    server.port = static_cast<std::uint16_t>(port);
  }
  // To OpenSSL, a name that starts with a dot would stand for a whole domain.
  return !server.host.empty() && !server.host.starts_with('.') &&
         std::ranges::all_of(server.host, [](char c) {
           return core::is_letter(c) || (c >= '0' && c <= '9') ||
                  std::string_view("-._:").find(c) != std::string_view::npos;
         });
}

}  // namespace

std::optional<ValkeyEndpoint> ValkeyEndpoint::parse(std::string_view url) {
  const std::string_view scheme = core::take_until(url, ':');
  const auto is = [&](std::string_view name) { return core::equal_ignoring_case(scheme, name); };
  ValkeyEndpoint server{.secure = is("valkeys") || is("rediss")};
  if (!(server.secure || is("valkey") || is("redis")) || !url.starts_with("//")) {
    return std::nullopt;
  }
  url.remove_prefix(2);
  if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
    if (!read_login(url.substr(0, at), server)) return std::nullopt;
    url.remove_prefix(at + 1);
  }
  if (!read_address(core::take_until(url, '/'), server)) return std::nullopt;
  const auto database = core::parse_number(url.empty() ? "0" : url);
  if (!database) return std::nullopt;
  server.database = *database;
  return server;
}

std::string ValkeyEndpoint::address() const {
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" +
         std::to_string(port);
}

}  // namespace holler::cluster
