#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "broker/protocols/http/codec/request.h"
#include "broker/protocols/http/codec/response.h"

namespace holler::http {

enum class Operation : std::uint8_t {
  kPublish,
  kPublishBatch,
  kRequest,
  kEvents,
  kListTopics,
  kListConnections,
  kKick,
  kListQueues,
  kPeek,
  kPurge,
  kDropQueue,
  kRedrive,
  kDeclareQueue,
  kChangeQueue,
  kPauseQueue,
  kResumeQueue,
  kShowJob,
  kRetryJob,
  kDeleteJob,
  kListConsumers,
  kClaim,
  kAcknowledge,
  kFail,
  kRenew,
  kListExchanges,
  kListBindings,
  kListTraffic,
  kListSubscribers,
  kStats,
  kStatsHistory,
  kListBrokers,
  kMe,
  kHealth,
  kReadiness,
  kMetrics,
  kWebSocket,
  kFile,
  kManagement,  // All of /api/, which has its own table of routes.
};

// Whether a route needs a login. With kIgnored, credentials are not even checked.
enum class LoginPolicy : std::uint8_t { kRequired, kOptional, kIgnored };

struct Route {
  std::string_view method;
  std::string_view path;  // As in openapi.yaml.
  Operation operation;
  LoginPolicy login = LoginPolicy::kRequired;
  // Separated by blanks. One that ends in a dot is a prefix, and may be repeated. Every route
  // takes `namespace` too.
  std::string_view parameters{};

  // A namespace that is at its cap on connections still answers these, so that someone can see why.
  bool only_watches() const {
    using enum Operation;
    return operation == kMe || operation == kMetrics || operation == kStats ||
           operation == kListQueues || operation == kListConnections || operation == kKick;
  }
  bool reads_body() const {
    using enum Operation;
    return operation == kPublish || operation == kPublishBatch || operation == kRequest ||
           operation == kFail || operation == kManagement;
  }
};

std::span<const Route> routes();
inline bool is_management_path(std::string_view path) { return path.starts_with("/api/"); }

// A request that has found its route, with everything decoded.
struct Call {
  const Route* route = nullptr;
  std::string argument;  // The value of the first {placeholder} in the route's path.
  Fields parameters;
  std::string job;                            // The value of {job}.
  std::optional<std::string> namespace_name;  // That parameter, which no handler sees.
};

// Routes a request by its head, or refuses it. With `is_websocket_path`, it takes the route /ws.
std::variant<Call, Response> resolve(const Request& request, bool is_websocket_path = false);

}  // namespace holler::http
