#include "broker/protocols/http/management/routes.h"

#include <fmt/format.h>
#include <array>
#include <utility>
#include <vector>

#include "broker/core/limits.h"
#include "broker/core/text/text.h"
#include "broker/protocols/http/codec/encodings.h"
#include "broker/protocols/http/management/handlers.h"
#include "client/common/percent.h"

namespace holler::http::management {
namespace {

void list_nothing(ApiCall& call) { call.respond_with_list(Tree::array()); }

// These are bad requests, because rabbitmqadmin shows the reason only for that.
void explain_users(ApiCall& /*call*/) {
  reject("Holler's users and their rights are set in its configuration");
}
void explain_policies(ApiCall& /*call*/) {
  reject(
      "Holler has no policies or parameters; use a queue's arguments, or the caps under "
      "[[namespaces]]");
}
void explain_channels(ApiCall& /*call*/) {
  reject("Holler does not list channels; list connections or consumers");
}
void explain_vhosts(ApiCall& /*call*/) {
  reject(
      "Holler does not delete a virtual host; delete its queues, and remove it from "
      "[[namespaces]]");
}

constexpr auto kApiRoutes = std::to_array<ApiRoute>({
    {"GET", "overview", show_overview},
    {"GET", "whoami", show_user},
    {"GET", "nodes", list_nodes},
    {"GET", "aliveness-test/{vhost}", test_aliveness},
    {"GET", "vhosts", list_vhosts},
    {"GET", "vhosts/{vhost}", show_vhost},
    {"PUT", "vhosts/{name}", put_vhost},
    {"DELETE", "vhosts/{vhost}", explain_vhosts},
    {"GET", "vhosts/{vhost}/connections", list_connections},
    {"GET", "connections", list_connections},
    {"GET", "connections/{name}", show_connection},
    {"DELETE", "connections/{name}", close_connection},
    {"GET", "consumers", list_consumers},
    {"GET", "consumers/{vhost}", list_consumers},
    {"GET", "queues", list_queues},
    {"GET", "queues/{vhost}", list_queues},
    {"GET", "queues/{vhost}/{name}", show_queue},
    {"PUT", "queues/{vhost}/{name}", put_queue},
    {"DELETE", "queues/{vhost}/{name}", delete_queue},
    {"DELETE", "queues/{vhost}/{name}/contents", purge_queue},
    {"POST", "queues/{vhost}/{name}/get", nullptr},
    {"GET", "queues/{vhost}/{name}/bindings", list_bindings_of_queue},
    {"GET", "exchanges", list_exchanges},
    {"GET", "exchanges/{vhost}", list_exchanges},
    {"GET", "exchanges/{vhost}/{exchange}", show_exchange},
    {"PUT", "exchanges/{vhost}/{exchange}", put_exchange},
    {"DELETE", "exchanges/{vhost}/{exchange}", delete_exchange},
    {"POST", "exchanges/{vhost}/{exchange}/publish", publish},
    {"GET", "exchanges/{vhost}/{exchange}/bindings/source", list_bindings_from_exchange},
    {"GET", "exchanges/{vhost}/{exchange}/bindings/destination", list_bindings_to_exchange},
    {"GET", "bindings", list_bindings},
    {"GET", "bindings/{vhost}", list_bindings},
    {"GET", "bindings/{vhost}/e/{exchange}/{kind}/{destination}", list_bindings_between},
    {"POST", "bindings/{vhost}/e/{exchange}/{kind}/{destination}", post_binding},
    {"GET", "bindings/{vhost}/e/{exchange}/{kind}/{destination}/{key}", show_binding},
    {"DELETE", "bindings/{vhost}/e/{exchange}/{kind}/{destination}/{key}", delete_binding},
    {"GET", "definitions", export_definitions},
    {"POST", "definitions", import_definitions},
    {"GET", "definitions/{vhost}", export_definitions},
    {"POST", "definitions/{vhost}", import_definitions},
    {"GET", "policies", list_nothing},
    {"GET", "policies/{vhost}", list_nothing},
    {"GET", "operator-policies", list_nothing},
    {"GET", "parameters", list_nothing},
    {"*", "policies/*", explain_policies},
    {"*", "operator-policies/*", explain_policies},
    {"*", "parameters/*", explain_policies},
    {"*", "vhost-limits/*", explain_policies},
    {"*", "users/*", explain_users},
    {"*", "permissions/*", explain_users},
    {"*", "channels/*", explain_channels},
});

bool fits(std::string_view pattern, std::string_view path) {
  while (!pattern.empty()) {
    const std::string_view word = core::take_until(pattern, '/');
    if (word == "*") return true;
    if (path.empty()) return false;
    const std::string_view given = core::take_until(path, '/');
    if (!word.starts_with('{') && word != given) return false;
  }
  return path.empty();
}

[[noreturn]] void reject_encoding() {
  reject("in a URL, % is followed by two hex digits; write % itself as %25");
}

// The same whether it is missing or another's, which is not for this user to know.
[[noreturn]] void reject_vhost(const core::User& user) {
  if (user.name.empty() || user.namespaces.empty() ||
      user.namespaces.front() == core::kEveryNamespace)
    reject_as_missing();
  reject(fmt::format("Not Found: the user {} has no such virtual host; its own is {}", user.name,
                     core::quote(user.namespaces.front())),
         core::ErrorCode::kNotFound);
}

void read_word(std::string_view placeholder, std::string_view given, ApiCall& call) {
  if (!placeholder.starts_with('{')) return;
  const std::optional<std::string> value = percent_decode(given);
  if (!value) reject_encoding();
  if (placeholder == "{key}") {
    call.path.properties_key = *value;
  } else if (value->size() > core::kMaxNameSize) {
    reject("a name takes up to 255 bytes");
  } else if (placeholder == "{vhost}") {
    call.vhost = call.find_vhost(*value);
    if (call.vhost == nullptr) reject_vhost(*call.user());
  } else if (placeholder == "{kind}") {
    if (*value != "q" && *value != "e") reject_as_missing();
    call.path.to_exchange = *value == "e";
  } else if (placeholder == "{destination}") {
    call.path.destination = *value;
  } else if (placeholder == "{name}" || *value != "amq.default") {
    call.path.name = *value;
  }
}

}  // namespace

const ApiRoute* find_route(const Request& request, ApiCall& call, std::string& allowed) {
  const std::string_view method = request.method == "HEAD" ? "GET" : request.method.c_str();
  std::string_view path = std::string_view(request.path).substr(std::string_view("/api/").size());
  while (path.ends_with('/')) path.remove_suffix(1);  // Flower ends in one or two.
  for (const ApiRoute& route : kApiRoutes) {
    if (!fits(route.path, path)) continue;
    if (route.method != method && route.method != "*") {
      allowed.append(allowed.empty() ? "" : ", ").append(route.method);
      continue;
    }
    auto parameters = decode_query(request.query);
    if (!parameters) reject_encoding();
    call.parameters = std::move(*parameters);
    for (std::string_view pattern = route.path; !pattern.empty();) {
      const std::string_view word = core::take_until(pattern, '/');
      read_word(word, core::take_until(path, '/'), call);
    }
    return &route;
  }
  if (allowed.empty()) reject_as_missing();
  return nullptr;
}

}  // namespace holler::http::management
