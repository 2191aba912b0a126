// Any text is either refused as a bad URL, or gives URLs that survive being written and read again.

#include <cstdint>
#include <string_view>

#include "client/src/url.h"
#include "holler/error.h"
#include "tests/fuzz/require.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using holler::require;
  std::vector<holler::detail::Url> urls;
  try {
    urls = holler::detail::parse_urls({reinterpret_cast<const char*>(data), size});
  } catch (const holler::Error& error) {
    require(error.code() == holler::Error::kBadUrl, "the code is bad-url");
    require(error.text().find_first_of("\x1b\r\n") == std::string_view::npos, "the text is plain");
    return 0;
  }
  require(!urls.empty(), "there is a URL");
  for (const auto& url : urls) {
    require(!url.host.empty() && url.port != 0, "it has a host and a port");
    require(holler::detail::parse_urls(to_string(url)) == std::vector{url}, "it reads back");
  }
  return 0;
}
