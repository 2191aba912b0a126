#include "broker/protocols/http/site_policy.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/in.h>

#include <algorithm>

#include "broker/core/text.h"
#include "broker/protocols/http/response.h"

namespace holler::http {
namespace {

bool has_configured_origin(const Request& request, const Settings& settings) {
  const auto origin = request.field("origin");
  return origin && std::ranges::find(settings.origins, *origin) != settings.origins.end();
}

// Either scheme will do, since a proxy in front may have ended TLS.
bool is_own_origin(std::string_view origin, std::string_view host) {
  return (origin.starts_with("http://") || origin.starts_with("https://")) &&
         core::equal_ignoring_case(origin.substr(origin.find("//") + 2), host);
}

bool opens_the_console(const Request& request) {
  return request.method == "GET" && request.path == "/" &&
         request.field("sec-fetch-mode") == "navigate" &&
         request.field("sec-fetch-dest") == "document";
}

// Without its port, and the dot that may end it.
std::string_view name_in(std::string_view host) {
  const std::size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && core::parse_number(host.substr(colon + 1))) {
    host = host.substr(0, colon);
  }
  if (host.ends_with('.')) host.remove_suffix(1);
  return host;
}

bool is_ip_literal(std::string_view name) {
  const bool is_v6 = name.starts_with('[') && name.ends_with(']');
  const std::string text(is_v6 ? name.substr(1, name.size() - 2) : name);
  in6_addr address{};
  return ::inet_pton(is_v6 ? AF_INET6 : AF_INET, text.c_str(), &address) == 1;
}

}  // namespace

core::Refusal check_site(const Request& request, const Settings& settings) {
  if (has_configured_origin(request, settings)) return std::nullopt;
  const auto origin = request.field("origin");
  if (origin && !is_own_origin(*origin, request.field("host").value_or(""))) {
    return core::Error{core::ErrorCode::kDenied,
                       fmt::format("a page from {} may not use this broker, unless that is among "
                                   "the origins under [http] in the configuration",
                                   core::quote(*origin))};
  }
  // Images, scripts and links come with no Origin.
  const std::string_view site = request.field("sec-fetch-site").value_or("none");
  if (site == "none" || site == "same-origin" || opens_the_console(request)) return std::nullopt;
  return core::Error{core::ErrorCode::kDenied,
                     "another site may link to the console, and to nothing else of this broker"};
}

core::Refusal check_host(const Request& request, const Settings& settings) {
  // Every browser sends one.
  const std::string_view name = name_in(request.field("host").value_or("localhost"));
  const auto is_name = [&](std::string_view known) {
    return core::equal_ignoring_case(name_in(known), name);
  };
  if (is_name("localhost") || is_ip_literal(name) || std::ranges::any_of(settings.hosts, is_name)) {
    return std::nullopt;
  }
  return core::Error{core::ErrorCode::kDenied,
                     fmt::format("without a login, this broker answers to localhost and to its "
                                 "addresses; add {} to the hosts under [http] in the configuration",
                                 core::quote(name))};
}

bool is_preflight(const Request& request) {
  return request.method == "OPTIONS" && request.field("origin") &&
         request.field("access-control-request-method");
}

std::string cors_fields(const Request& request, const Settings& settings) {
  if (!has_configured_origin(request, settings)) return {};
  std::string fields = field_line("Access-Control-Allow-Origin", *request.field("origin")) +
                       "Access-Control-Allow-Credentials: true\r\nVary: Origin\r\n";
  if (!is_preflight(request)) return fields;
  if (const auto names = request.field("access-control-request-headers")) {
    fields += field_line("Access-Control-Allow-Headers", *names);
  }
  return fields +
         "Access-Control-Allow-Methods: GET, POST, DELETE\r\n"
         "Access-Control-Allow-Private-Network: true\r\nAccess-Control-Max-Age: 600\r\n";
}

}  // namespace holler::http
