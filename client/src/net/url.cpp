#include "client/src/net/url.h"

#include <algorithm>
#include <charconv>

#include "client/common/percent.h"
#include "holler/client.h"

namespace holler::detail {
namespace {

constexpr std::string_view kScheme = "holler://";
constexpr std::string_view kTlsScheme = "hollers://";
constexpr std::size_t kNone = std::string_view::npos;

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

[[noreturn]] void refuse(const std::string& why) {
  throw Error(Error::kBadUrl, why + "; write it like " + std::string(kDefaultUrl) +
                                  " or hollers://user:password@host");
}

bool take_scheme(std::string_view& text, std::string_view scheme) {
  if (!std::ranges::equal(text.substr(0, scheme.size()), scheme, {}, lower)) return false;
  text.remove_prefix(scheme.size());
  return true;
}

std::string percent_decoded(std::string_view text) {
  const auto bytes = percent_decode(text);
  if (!bytes) refuse("the URL has a % without two hex digits, and % itself is %25");
  return *bytes;
}

Login take_login(std::string_view& text) {
  const std::size_t at = text.rfind('@');
  if (at == kNone) return {};
  const std::string_view both = text.substr(0, at);
  text.remove_prefix(at + 1);
  const std::size_t colon = both.find(':');
  Login login{percent_decoded(both.substr(0, colon)),
              colon == kNone ? "" : percent_decoded(both.substr(colon + 1))};
  if (login.user.empty()) refuse("the URL has no user before its @");
  return login;
}

bool is_host(std::string_view host, std::string_view punctuation) {
  return !host.empty() && std::ranges::all_of(host, [&](char c) {
    return (lower(c) >= 'a' && lower(c) <= 'z') || (c >= '0' && c <= '9') ||
           punctuation.find(c) != kNone;
  });
}

// As in AMQP, the root is written %2F, or as a second slash. `name` is what errors call the URL.
std::string take_namespace(std::string_view& text, const std::string& name) {
  const std::size_t slash = text.find('/');
  if (slash == kNone) return {};
  const std::string_view path = text.substr(slash + 1);
  text = text.substr(0, slash);
  if (path != "/" && path.find_first_of("/?#") != kNone) {
    refuse(name +
           " has a path that is not one namespace; in a name, / is %2F, ? is %3F and # is %23");
  }
  return percent_decoded(path);
}

Url parse_host_and_port(std::string_view text, const std::string& name) {
  const bool bracketed = text.starts_with('[') && text.find(']') != kNone;
  if (!bracketed && std::ranges::count(text, ':') > 1) {
    refuse(name + " has several colons, and an IPv6 address needs brackets, as in [::1]");
  }
  Url url{
      std::string(bracketed ? text.substr(1, text.find(']') - 1) : text.substr(0, text.find(':')))};
  if (!is_host(url.host, bracketed && url.host.find(':') != kNone ? ".-_:%" : ".-_")) {
    refuse(name + " has no valid host");
  }

  text.remove_prefix(url.host.size() + (bracketed ? 2 : 0));
  if (text.empty()) return url;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + 1, end, url.port);
  if (text.front() != ':' || error != std::errc() || stop != end || url.port == 0) {
    refuse(name + " has no port from 1 to 65535 after its host");
  }
  return url;
}

void add_url(std::string_view text, bool list_has_login, UrlList& list) {
  const bool is_first = list.urls.empty();
  const std::string name = is_first ? "the URL" : "URL " + std::to_string(list.urls.size() + 1);
  const bool tls = take_scheme(text, kTlsScheme);
  if (!tls) take_scheme(text, kScheme);
  if (const std::size_t colon = text.find(':');
      colon != kNone && text.substr(colon).starts_with("://")) {
    refuse(name + " has a scheme other than holler or hollers");
  }

  // An unescaped comma splits a password, and its pieces must not be taken for a host and a port.
  const Login login = take_login(text);
  if (is_first) list.login = login;
  if (list_has_login && (login.user.empty() ? is_first : login != list.login)) {
    refuse("the first URL's login must serve all of them, and a comma in a password is %2C");
  }
  // Otherwise an outage of one broker would send the password and the messages in the clear.
  if (!is_first && tls != list.urls.front().tls) {
    refuse("either every URL starts with hollers:// or none does");
  }
  if (const std::string wanted = take_namespace(text, name); !wanted.empty()) {
    if (list.namespace_name.empty()) list.namespace_name = wanted;
    if (wanted != list.namespace_name) refuse("the URLs' paths name different namespaces");
  }
  list.urls.push_back(parse_host_and_port(text, name));
  list.urls.back().tls = tls;
}

}  // namespace

UrlList parse_urls(std::string_view list) {
  const bool has_login = list.find('@') != kNone;
  UrlList parsed;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(','));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    if (const std::string_view url = trimmed(item); !url.empty()) add_url(url, has_login, parsed);
  }
  if (parsed.urls.empty()) refuse("the URL is empty");
  return parsed;
}

std::string to_string(const Url& url) {
  const std::string host = url.host.find(':') == kNone ? url.host : '[' + url.host + ']';
  return std::string(url.tls ? kTlsScheme : kScheme) + host + ':' + std::to_string(url.port);
}

}  // namespace holler::detail
