#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace holler::cluster {

// Where Valkey is, and how to log in.
struct ValkeyEndpoint {
  std::string host;
  std::uint16_t port = 6379;
  bool secure = false;
  std::string user;
  std::string password;
  std::uint64_t database = 0;

  // valkey://[[user]:password@]host[:port][/database], or with redis, valkeys or rediss.
  static std::optional<ValkeyEndpoint> parse(std::string_view url);
  std::string address() const;  // For logs, so without the credentials.
  bool operator==(const ValkeyEndpoint&) const = default;
};

}  // namespace holler::cluster
