#include "broker/protocols/http/codec/routes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "broker/core/text/text.h"
#include "broker/protocols/http/codec/encodings.h"
#include "broker/protocols/http/console/assets.h"
#include "client/common/percent.h"

namespace holler::http {
namespace {

constexpr auto kRoutes = std::to_array<Route>({
    {"POST", "/v1/topics/{topic}", Operation::kPublish, LoginPolicy::kRequired,
     "delay id key priority require_queue outcome reply h."},
    {"POST", "/v1/batch", Operation::kPublishBatch},
    {"POST", "/v1/requests/{topic}", Operation::kRequest, LoginPolicy::kRequired, "timeout h."},
    {"GET", "/v1/topics/{pattern}/events", Operation::kEvents, LoginPolicy::kRequired,
     "after last access_token"},
    {"GET", "/v1/topics", Operation::kListTopics, LoginPolicy::kRequired, "filter broker"},
    {"GET", "/v1/presence/{topic}", Operation::kListSubscribers},
    {"GET", "/v1/connections", Operation::kListConnections, LoginPolicy::kRequired, "broker"},
    {"DELETE", "/v1/connections/{id}", Operation::kKick, LoginPolicy::kRequired, "broker"},
    {"GET", "/v1/queues", Operation::kListQueues},
    {"GET", "/v1/queues/{name}/jobs", Operation::kPeek, LoginPolicy::kRequired, "count state page"},
    {"DELETE", "/v1/queues/{name}/jobs", Operation::kPurge},
    {"POST", "/v1/queues/{name}/drop", Operation::kDropQueue},
    {"POST", "/v1/queues/{name}/redrive", Operation::kRedrive},
    {"POST", "/v1/queues/{name}/declare", Operation::kDeclareQueue, LoginPolicy::kRequired,
     "pattern attempts backoff deadline max ttl memory"},
    {"POST", "/v1/queues/{name}/settings", Operation::kChangeQueue, LoginPolicy::kRequired,
     "attempts backoff deadline max ttl"},
    {"POST", "/v1/queues/{name}/pause", Operation::kPauseQueue},
    {"POST", "/v1/queues/{name}/resume", Operation::kResumeQueue},
    {"GET", "/v1/queues/{name}/jobs/{job}", Operation::kShowJob},
    {"DELETE", "/v1/queues/{name}/jobs/{job}", Operation::kDeleteJob},
    {"POST", "/v1/queues/{name}/jobs/{job}/retry", Operation::kRetryJob},
    {"GET", "/v1/queues/{name}/consumers", Operation::kListConsumers},
    {"POST", "/v1/queues/{name}/claim", Operation::kClaim, LoginPolicy::kRequired,
     "wait count deadline"},
    {"POST", "/v1/claims/{receipt}/ack", Operation::kAcknowledge},
    {"POST", "/v1/claims/{receipt}/fail", Operation::kFail, LoginPolicy::kRequired, "delay dead"},
    {"POST", "/v1/claims/{receipt}/renew", Operation::kRenew},
    {"GET", "/v1/exchanges", Operation::kListExchanges},
    {"GET", "/v1/exchanges/{name}/bindings", Operation::kListBindings},
    {"GET", "/v1/traffic", Operation::kListTraffic, LoginPolicy::kRequired, "broker"},
    {"GET", "/v1/stats", Operation::kStats},
    {"GET", "/v1/stats/history", Operation::kStatsHistory},
    {"GET", "/v1/brokers", Operation::kListBrokers},
    {"GET", "/v1/me", Operation::kMe, LoginPolicy::kOptional},
    {"GET", "/healthz", Operation::kHealth, LoginPolicy::kIgnored},
    {"GET", "/readyz", Operation::kReadiness, LoginPolicy::kIgnored, "draining"},
    {"GET", "/metrics", Operation::kMetrics},
    {"GET", "/ws", Operation::kWebSocket, LoginPolicy::kOptional, "access_token"},
    {"GET", "/openapi.yaml", Operation::kFile, LoginPolicy::kIgnored},
    {"GET", "/", Operation::kFile, LoginPolicy::kIgnored},
});

constexpr Route kManagementRoute{"", "/api/", Operation::kManagement};

// A slash at either end or beside another may be a typo, or be merged by a proxy. And a POST
// to the URL of a stream is more likely a mistake than meant for a topic that ends in /events.
bool is_unambiguous(const Route& route, std::string_view argument) {
  if (argument.find('/') == std::string_view::npos) return true;
  return route.operation != Operation::kKick && !argument.starts_with('/') &&
         !argument.ends_with('/') && argument.find("//") == std::string_view::npos &&
         (route.operation != Operation::kPublish || !argument.ends_with("/events"));
}

bool remove_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

// The parts of a path that stand for its route's placeholders.
struct Match {
  std::string_view argument;
  std::string_view job;
};

// An argument may have slashes, so whatever follows it is matched from the end of the path.
std::optional<Match> match(const Route& route, std::string_view path) {
  constexpr std::string_view kJob = "{job}";
  if (route.path == "/" && path.starts_with("/console/") && find_asset(path)) return Match();
  const std::size_t brace = route.path.find('{');
  if (brace == std::string_view::npos) {
    return path == route.path ? std::optional(Match()) : std::nullopt;
  }
  if (!path.starts_with(route.path.substr(0, brace))) return std::nullopt;
  Match found{.argument = path.substr(brace)};
  std::string_view after = route.path.substr(route.path.find('}') + 1);
  if (const std::size_t job = after.find(kJob); job != std::string_view::npos) {
    if (!remove_suffix(found.argument, after.substr(job + kJob.size()))) return std::nullopt;
    found.job = found.argument.substr(found.argument.find_last_not_of("0123456789") + 1);
    if (found.job.empty()) return std::nullopt;
    found.argument.remove_suffix(found.job.size());
    after = after.substr(0, job);
  }
  if (!remove_suffix(found.argument, after)) return std::nullopt;
  return is_unambiguous(route, found.argument) ? std::optional(found) : std::nullopt;
}

bool takes_parameter(const Route& route, std::string_view name) {
  for (std::string_view known = route.parameters; !known.empty();) {
    const std::string_view each = core::take_until(known, ' ');
    if (each.ends_with('.') ? name.starts_with(each) : name == each) return true;
  }
  return false;
}

// A token that a typo has put in the wrong place must not be shown with the error.
std::string quote_without_token(std::string_view text) {
  const std::size_t token = text.find("eyJ");
  return core::quote(token == std::string_view::npos ? text
                                                     : std::string(text.substr(0, token)) + "...");
}

// A misspelt parameter would otherwise change the meaning of a request silently.
core::Refusal check_parameters(const Route& route, const Fields& parameters) {
  for (const auto& [name, value] : parameters) {
    if (name != "namespace" && !takes_parameter(route, name)) {
      return core::Error{core::ErrorCode::kSyntax,
                         fmt::format("{} is no parameter of this route, which takes: {}{}",
                                     quote_without_token(name),
                                     route.parameters.empty() ? "none" : route.parameters,
                                     route.parameters.ends_with('.') ? "NAME" : "")};
    }
    if (name.find('.') == std::string::npos &&
        std::ranges::count(parameters, name, &Field::name) > 1) {
      return core::Error{core::ErrorCode::kSyntax, name + " is given twice"};
    }
  }
  return std::nullopt;
}

std::variant<Call, Response> decode_call(const Route& route, const Match& found,
                                         std::string_view query) {
  // Links and health checks often carry parameters of their own.
  if (route.login == LoginPolicy::kIgnored) return Call{&route};
  auto decoded = percent_decode(found.argument);
  auto parameters = decode_query(query);
  if (!decoded || !parameters) {
    return error_response({core::ErrorCode::kSyntax,
                           "in a URL, % is followed by two hex digits; write % itself as %25"});
  }
  if (const auto error = check_parameters(route, *parameters)) return error_response(*error);
  const std::optional<std::string> namespace_name(value_of(*parameters, "namespace"));
  std::erase_if(*parameters, [](const Field& each) { return each.name == "namespace"; });
  return Call{&route, std::move(*decoded), std::move(*parameters), std::string(found.job),
              namespace_name};
}

// Advice for a request that matches no route. Clients drop a URL's # and all that follows it.
std::string_view hint_for(const Request& request) {
  const std::string_view path = request.path;
  if (!path.starts_with("/v1/topics/")) return "/openapi.yaml lists the routes";
  if (request.method == "GET" && (path.ends_with('.') || path == "/v1/topics/")) {
    return "a # cuts a URL short, so write it as %23, as in /v1/topics/orders.%23/events";
  }
  return "publish with POST /v1/topics/TOPIC, and follow with GET /v1/topics/PATTERN/events; write "
         "a / as %2F at either end of a name, beside another, or in a topic that ends in /events";
}

}  // namespace

std::span<const Route> routes() { return kRoutes; }

std::variant<Call, Response> resolve(const Request& request, bool is_websocket_path) {
  if (is_management_path(request.path)) return Call{&kManagementRoute};
  const std::string_view method = request.method == "HEAD" ? "GET" : request.method.c_str();
  std::string allowed;
  for (const Route& route : kRoutes) {
    const auto found = match(route, is_websocket_path ? "/ws" : std::string_view(request.path));
    if (!found) continue;
    if (route.method == method) return decode_call(route, *found, request.query);
    allowed.append(allowed.empty() ? "" : ", ");
    allowed.append(route.method == "GET" ? "GET, HEAD" : route.method);
  }
  const std::string path = quote_without_token(request.path);
  if (allowed.empty()) {
    return error_response({core::ErrorCode::kNotFound,
                           fmt::format("there is nothing at {}; {}", path, hint_for(request))});
  }
  Response response = error_response(
      405,
      {core::ErrorCode::kSyntax, fmt::format("{} takes {}; {}", path, allowed, hint_for(request))});
  response.fields = field_line("Allow", allowed);
  return response;
}

}  // namespace holler::http
