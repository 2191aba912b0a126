#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace holler::amqp {

// A message's properties. As bytes, they are the end of a content header: the flags, then the
// values that are present.
struct Properties {
  std::optional<std::string_view> content_type;
  std::optional<std::string_view> content_encoding;
  std::optional<std::string_view> headers;  // A table.
  std::optional<std::uint8_t> delivery_mode;
  std::optional<std::uint8_t> priority;
  std::optional<std::string_view> correlation_id;
  std::optional<std::string_view> reply_to;
  std::optional<std::string_view> expiration;
  std::optional<std::string_view> message_id;
  std::optional<std::uint64_t> timestamp;
  std::optional<std::string_view> type;
  std::optional<std::string_view> user_id;
  std::optional<std::string_view> app_id;
  std::optional<std::string_view> cluster_id;

  bool operator==(const Properties&) const = default;
};

// False if they are malformed. The strings point into `bytes`.
bool decode_properties(std::string_view bytes, Properties& properties);
std::string encode_properties(const Properties& properties, std::size_t expected_size = 0);

}  // namespace holler::amqp
