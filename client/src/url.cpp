#include "client/src/url.h"

#include <algorithm>
#include <charconv>

#include "holler/client.h"

namespace holler::detail {
namespace {

constexpr std::string_view kScheme = "holler://";
constexpr std::size_t kNone = std::string_view::npos;

char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

[[noreturn]] void refuse(const std::string& why) {
  throw Error(Error::kBadUrl, why + "; write it like " + std::string(kDefaultUrl));
}

bool is_host(std::string_view host, std::string_view punctuation) {
  return !host.empty() && std::ranges::all_of(host, [&](char c) {
    return (lower(c) >= 'a' && lower(c) <= 'z') || (c >= '0' && c <= '9') ||
           punctuation.find(c) != kNone;
  });
}

Url parse_url(std::string_view text) {
  const std::string quoted = '"' + std::string(text) + '"';
  if (std::ranges::equal(text.substr(0, kScheme.size()), kScheme, {}, lower)) {
    text.remove_prefix(kScheme.size());
  }
  if (text.find("://") != kNone) refuse(quoted + " has a scheme other than holler");
  if (text.ends_with('/')) text.remove_suffix(1);
  if (text.find('/') != kNone) refuse(quoted + " has a path");

  const bool bracketed = text.starts_with('[') && text.find(']') != kNone;
  if (!bracketed && std::ranges::count(text, ':') > 1) {
    refuse(quoted + " has several colons, and an IPv6 address needs brackets, as in [::1]");
  }
  Url url{
      std::string(bracketed ? text.substr(1, text.find(']') - 1) : text.substr(0, text.find(':')))};
  if (!is_host(url.host, bracketed && url.host.find(':') != kNone ? ".-_:%" : ".-_")) {
    refuse(quoted + " has no valid host");
  }

  text.remove_prefix(url.host.size() + (bracketed ? 2 : 0));
  if (text.empty()) return url;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + 1, end, url.port);
  if (text.front() != ':' || error != std::errc() || stop != end || url.port == 0) {
    refuse(quoted + " has no port from 1 to 65535 after its host");
  }
  return url;
}

}  // namespace

std::vector<Url> parse_urls(std::string_view list) {
  // Before anything is quoted, because errors get logged.
  if (list.find('@') != kNone) refuse("a URL takes no user or password");
  std::vector<Url> urls;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(','));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    if (const std::string_view url = trimmed(item); !url.empty()) urls.push_back(parse_url(url));
  }
  if (urls.empty()) refuse("the URL is empty");
  return urls;
}

std::string to_string(const Url& url) {
  const std::string host = url.host.find(':') == kNone ? url.host : '[' + url.host + ']';
  return std::string(kScheme) + host + ':' + std::to_string(url.port);
}

}  // namespace holler::detail
