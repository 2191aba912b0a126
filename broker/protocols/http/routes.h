#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "broker/protocols/http/request.h"
#include "broker/protocols/http/response.h"

namespace holler::http {

enum class Operation : std::uint8_t {
  kPublish,
  kEvents,
  kListTopics,
  kListConnections,
  kKick,
  kListQueues,
  kPeek,
  kPurge,
  kRedrive,
  kStats,
  kMe,
  kHealth,
  kReadiness,
  kMetrics,
  kWebSocket,
  kFile,
};

// What a route asks of its caller.
enum class Login : std::uint8_t { kRequired, kOptional, kIgnored };

struct Route {
  std::string_view method;
  std::string_view path;  // As in openapi.yaml.
  Operation operation;
  Login login = Login::kRequired;
  // Separated by blanks. One that ends in a dot is a prefix, and may be repeated.
  std::string_view parameters{};
};

std::span<const Route> routes();

// A request that has found its route, with everything decoded.
struct Call {
  const Route* route = nullptr;
  std::string argument;  // What stands for the braces in the route's path.
  Fields parameters;
};

// Gives the call that a head makes, or the refusal.
std::variant<Call, Response> resolve(const Request& request);

}  // namespace holler::http
