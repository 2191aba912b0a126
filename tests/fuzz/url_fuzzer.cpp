// Any text is either refused as a bad URL, or gives URLs that survive being written and read again.
// Any text also serves as a password: encoded it reads back, and as it is it never shows.

#include <cstdint>
#include <string>
#include <string_view>

#include "client/src/net/url.h"
#include "holler/error.h"
#include "tests/fuzz/require.h"

namespace {

using holler::require;
using holler::detail::parse_urls;

void check_as_urls(std::string_view text) {
  holler::detail::UrlList list;
  try {
    list = parse_urls(text);
  } catch (const holler::Error& error) {
    require(error.code() == holler::Error::kBadUrl, "the code is bad-url");
    require(error.text().find_first_of("\x1b\r\n") == std::string_view::npos, "the text is plain");
    return;
  }
  require(!list.urls.empty(), "there is a URL");
  require(list.login.user.empty() == (text.find('@') == std::string_view::npos), "@ gives a user");
  for (const auto& url : list.urls) {
    require(!url.host.empty() && url.port != 0, "it has a host and a port");
    require(url.tls == list.urls.front().tls, "all have TLS, or none");
    const auto again = parse_urls(to_string(url));
    require(again.urls == std::vector{url} && again.login.user.empty(), "it reads back");
  }
}

void check_as_encoded_password(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcDEF";
  std::string url = "hollers://me:";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    url += {'%', kDigits[byte >> 4U], kDigits[byte & 0xFU]};
  }
  require(parse_urls(url + "@host").login.password == text, "the password reads back");
}

// Without an @ in it, no piece of a password can be a whole login and host.
void check_as_bare_password(const std::string& text) {
  if (text.find('@') != std::string::npos) return;
  try {
    const auto list = parse_urls("me:~" + text + "~@host");
    require(list.urls == std::vector{holler::detail::Url{"host"}}, "no piece is taken for a host");
  } catch (const holler::Error& error) {
    require(error.text().find('~') == std::string_view::npos, "the error hides the password");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(data, data + size);
  check_as_urls(text);
  check_as_encoded_password(text);
  check_as_bare_password(text);
  return 0;
}
