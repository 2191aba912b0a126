#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "holler/options.h"

// Checks of what goes into the string fields of a frame. Protobuf logs a string that is not UTF-8,
// and the broker closes the connection over it, so these throw Error to the caller first.
namespace holler::detail {

void check_topic(std::string_view topic);
// Leaves the use of wildcards to the broker, which can suggest what was meant.
void check_pattern(std::string_view pattern);
inline std::string checked_name(std::string_view name) {
  check_pattern(name);
  return std::string(name);
}
void check_headers(const Headers& headers, std::size_t max_headers);
void check_queue_options(const PublishOptions& options);
void check_client_name(std::string_view name);
void check_login(std::string_view user, std::string_view password);
void check_token(std::string_view token);
void check_token_user(std::string_view user);
void check_namespace_name(std::string_view name);

// Writes control characters, and bytes that are not UTF-8, as \xHH.
std::string printable(std::string_view text);

}  // namespace holler::detail
