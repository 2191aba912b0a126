#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace holler::detail {

struct Url {
  std::string host;  // Without brackets.
  std::uint16_t port = 4656;

  bool operator==(const Url&) const = default;
};

// At least one, or it throws `bad-url`.
std::vector<Url> parse_urls(std::string_view list);

std::string to_string(const Url& url);

}  // namespace holler::detail
