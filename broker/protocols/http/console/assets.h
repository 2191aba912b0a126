#pragma once

#include <optional>
#include <string_view>

namespace holler::http {

// A file that is built into the broker. Both views last as long as the program.
struct Asset {
  std::string_view content_type;
  std::string_view body;
};

// Knows `/`, which is the console's page, `/console/NAME` for what that loads, and `/openapi.yaml`.
// The path comes without its query.
std::optional<Asset> find_asset(std::string_view path);

// Nothing inline, nothing from elsewhere, and no other page may frame the console.
inline constexpr std::string_view kContentSecurityPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

}  // namespace holler::http
