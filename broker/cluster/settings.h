#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/cluster/valkey/endpoint.h"
#include "broker/core/text/units.h"

namespace holler::cluster {

// Whether these bytes are the properties of an AMQP message.
using PropertiesCheck = bool (*)(std::string_view);

struct Settings {
  std::optional<ValkeyEndpoint> server;  // A single broker has none.
  std::vector<std::string> local;        // Patterns that stay on this broker.
  std::filesystem::path ca;              // If empty, the system's authorities are trusted.
  std::filesystem::path certificate;     // Empty if it presents no client certificate.
  std::filesystem::path key;
  core::Duration timeout = std::chrono::seconds(3);
  std::size_t max_stream_bytes = 128 * core::kMiB;  // What the stream may take of Valkey's memory.
  PropertiesCheck are_properties = nullptr;
};

}  // namespace holler::cluster
