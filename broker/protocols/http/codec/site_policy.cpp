#include "broker/protocols/http/codec/site_policy.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/in.h>

#include <algorithm>

#include "broker/core/text/text.h"
#include "broker/protocols/http/codec/response.h"

namespace holler::http {
namespace {

bool has_configured_origin(const Request& request, const Settings& settings) {
  const auto origin = request.field("origin");
  return origin && std::ranges::find(settings.origins, *origin) != settings.origins.end();
}

std::string_view without_suffix(std::string_view text, std::string_view suffix) {
  return text.ends_with(suffix) ? text.substr(0, text.size() - suffix.size()) : text;
}

// Unless a proxy has named the scheme, either will do, since one in front may have ended TLS.
bool is_own_origin(std::string_view origin, const Request& request) {
  const std::string_view scheme = core::take_until(origin, ':');
  if ((scheme != "http" && scheme != "https") || !origin.starts_with("//")) return false;
  if (!request.scheme.empty() && scheme != request.scheme) return false;
  const std::string_view port = scheme == "http" ? ":80" : ":443";
  return core::equal_ignoring_case(without_suffix(origin.substr(2), port),
                                   without_suffix(request.field("host").value_or(""), port));
}

bool opens_the_console(const Request& request) {
  return request.method == "GET" && request.path == "/" &&
         request.field("sec-fetch-mode") == "navigate" &&
         request.field("sec-fetch-dest") == "document";
}

// Without its port, and the dot that may end it.
std::string_view host_name(std::string_view host) {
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

core::Refusal check_name(std::string_view host, const Settings& settings) {
  const std::string_view name = host_name(host);
  const auto is_name = [&](std::string_view known) {
    return core::equal_ignoring_case(host_name(known), name);
  };
  if (is_name("localhost") || is_ip_literal(name) || std::ranges::any_of(settings.hosts, is_name)) {
    return std::nullopt;
  }
  return core::Error{core::ErrorCode::kDenied,
                     fmt::format("without a login, this broker answers to localhost and to its "
                                 "addresses; add {} to the hosts under [http] in the configuration",
                                 core::quote(name))};
}

}  // namespace

core::Refusal check_origin(const Request& request, const Settings& settings) {
  const auto origin = request.field("origin");
  // The browser knows its page's address, whatever a proxy has made of the Host field.
  if (!origin || request.field("sec-fetch-site") == "same-origin" ||
      has_configured_origin(request, settings) || is_own_origin(*origin, request)) {
    return std::nullopt;
  }
  const std::string own = (request.scheme.empty() ? "" : request.scheme + "://") +
                          std::string(request.field("host").value_or(""));
  return core::Error{
      core::ErrorCode::kDenied,
      fmt::format("a page from {} may not use this broker at {}. A proxy must pass on the Host "
                  "field with its port (nginx: proxy_set_header Host $http_host), or send "
                  "X-Forwarded-Host and be among the proxies under [http] in the configuration. "
                  "Another site must be among the origins there",
                  core::quote(*origin), core::quote(own))};
}

core::Refusal check_site(const Request& request, const Settings& settings) {
  const std::string_view site = request.field("sec-fetch-site").value_or("none");
  if (site == "none" || site == "same-origin" || opens_the_console(request) ||
      has_configured_origin(request, settings)) {
    return std::nullopt;
  }
  return core::Error{core::ErrorCode::kDenied,
                     "another site may link to the console; for more, it must send an Origin that "
                     "is among the origins under [http] in the configuration"};
}

// A page on the proxy's own machine can send X-Forwarded-Host too, but cannot choose its Host.
core::Refusal check_host(const Request& request, const Settings& settings) {
  // Every browser sends a Host field, so a request without one may pass.
  const core::Refusal refusal = check_name(request.field("host").value_or("localhost"), settings);
  return refusal || request.replaced_host.empty() ? refusal
                                                  : check_name(request.replaced_host, settings);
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
         "Access-Control-Allow-Methods: GET, POST, PUT, DELETE\r\n"
         "Access-Control-Allow-Private-Network: true\r\nAccess-Control-Max-Age: 600\r\n";
}

}  // namespace holler::http
