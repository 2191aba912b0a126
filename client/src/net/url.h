#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace holler::detail {

struct Url {
  std::string host;  // Without brackets.
  std::uint16_t port = 4656;
  bool tls = false;

  bool operator==(const Url&) const = default;
};

struct Login {
  std::string user;
  std::string password;

  bool operator==(const Login&) const = default;
};

// The login is kept apart from the URLs, so that printing one cannot show it.
struct UrlList {
  std::vector<Url> urls;       // At least one. All have TLS, or none.
  Login login;                 // Empty if there is none.
  std::string namespace_name;  // From the path. Empty if no URL has one.
};

// Throws `bad-url`, which quotes nothing: in a mistyped URL, any part may be the password.
UrlList parse_urls(std::string_view list);

std::string to_string(const Url& url);

}  // namespace holler::detail
