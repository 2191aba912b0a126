#pragma once

#include <cstdint>
#include <string>

namespace holler::test {

struct Endpoint {
  std::string host;  // Numeric, and without brackets.
  std::uint16_t port = 0;
  bool tls = false;
};

}  // namespace holler::test
