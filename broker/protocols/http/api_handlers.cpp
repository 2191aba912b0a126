#include "broker/protocols/http/api_handlers.h"

#include <functional>
#include <string>
#include <utility>

#include "broker/core/text/units.h"
#include "broker/protocols/http/console/assets.h"
#include "broker/protocols/http/exchange_handlers.h"
#include "broker/protocols/http/metrics.h"
#include "broker/protocols/http/publish_handlers.h"
#include "broker/protocols/http/queue_handlers.h"

namespace holler::http {
namespace {

using core::ErrorCode;
using engine::Answer;
using session::SessionContext;

// The describe_ functions make the JSON objects that openapi.yaml specifies.

Json describe_topic(const core::TopicMap::Row& row) {
  const auto& [pattern, subscribers] = row;
  return Json().put("pattern", pattern).put("subscribers", subscribers);
}

Json describe_traffic(const session::TopicTraffic& row) {
  return Json().put("topic", row.topic).put("messages", row.messages).put("bytes", row.bytes);
}

Json describe_subscriber(const session::SubscriberListing::Row& row) {
  return Json().put("name", row.name).put("connection", row.connection).put("client", row.client);
}

Json describe_figures(const auto& figures) {
  Json object;
  for (const auto& [name, value] : figures) object.put(name, value);
  return object;
}

std::string broker_id(std::uint64_t id) { return std::to_string(id); }

Json describe_broker(const session::BrokerStatus& broker) {
  return Json()
      .put_id("id", broker.id)
      .put("name", broker.name)
      .put("release", broker.release)
      .put("state", broker.state_name())
      .put("stats", describe_figures(broker.figures));
}

Json describe_connection(const session::ConnectionInfo& row) {
  return Json()
      .put_id("id", row.id)
      .put("protocol", row.protocol)
      .put("peer", row.address)
      .put("name", row.name)
      .put("user", row.user)
      .put("age_seconds", row.age.count())
      .put("subscriptions", row.subscriptions)
      .put("backlog", row.backlog)
      .put("holding_up", row.publishers_waiting)
      .put("paused", row.paused)
      .put_id("broker", row.broker);
}

Json describe_rights(const core::Rights& rights) {
  Json object;
  for (const auto& [name, list] : core::kPatternLists)
    object.put_each(name, rights.*list, std::identity());
  return object.put("monitor", rights.may_monitor()).put("admin", rights.admin);
}

Json describe_port(const session::OpenPort& port) {
  return Json().put("service", port.service).put("port", port.number).put("tls", port.tls);
}

Json describe_caller(const session::Login& login, std::span<const session::OpenPort> ports) {
  const core::User* user = login.user();
  Json caller;
  user == nullptr ? caller.put_null("namespace")
                  : caller.put("namespace", login.current_namespace().name);
  caller.put_each("namespaces", login.namespaces(),
                  [](const core::Namespace* each) { return each->name; });
  const auto token_time = login.token_time_left();
  token_time ? caller.put("token_time_left_ms", token_time->count())
             : caller.put_null("token_time_left_ms");
  user == nullptr || user->name.empty() ? caller.put_null("user") : caller.put("user", user->name);
  user == nullptr ? caller.put_null("rights") : caller.put("rights", describe_rights(user->rights));
  return caller.put("login_required", user == nullptr)
      .put("release", HOLLER_VERSION)
      .put_each("ports", ports, describe_port);
}

// For a listing of topics, traffic, subscribers or connections.
auto listing_responder(Responder& responder, session::BrokerChoice brokers, std::string_view key,
                       auto describe_row) {
  return [&responder, brokers, key, describe_row](const auto& listing) {
    if (listing.refusal) {
      responder.refuse(*listing.refusal);
      return;
    }
    Json object;
    object.put_each(key, listing.rows, describe_row);
    if constexpr (requires { listing.omitted; }) object.put("omitted", listing.omitted);
    if (brokers != session::kThisBroker)
      object.put_each("unanswered", listing.unanswered, broker_id);
    responder.respond_json(object);
  };
}

void kick(std::string_view id, session::BrokerChoice broker, session::Admin& admin,
          Responder& responder) {
  const auto target = core::parse_number(id);
  if (!target) {
    responder.refuse({ErrorCode::kSyntax, "a connection's id is a number, from /v1/connections"});
    return;
  }
  admin.kick(broker, *target, [&responder, target](const core::Refusal& error) {
    error ? responder.refuse(*error) : responder.respond_json(Json().put_id("kicked", *target));
  });
}

// The routes that take the parameter `broker`.
void run_on_brokers(const Call& call, session::Admin& admin, Responder& responder) {
  session::BrokerChoice brokers = session::kThisBroker;
  if (const auto given = value_of(call.parameters, "broker")) {
    const bool is_all = core::equal_ignoring_case(*given, "all");
    brokers = is_all ? session::kAllBrokers : core::parse_number(*given);
    if (!is_all && (!brokers || brokers == session::kAllBrokers)) {
      responder.refuse({ErrorCode::kSyntax, "broker is all, or an id from /v1/brokers"});
      return;
    }
  }
  if (call.route->operation == Operation::kKick) {
    kick(call.argument, brokers, admin, responder);
  } else if (call.route->operation == Operation::kListTraffic) {
    admin.list_traffic(brokers, listing_responder(responder, brokers, "topics", describe_traffic));
  } else if (call.route->operation == Operation::kListConnections) {
    admin.list_connections(
        brokers, listing_responder(responder, brokers, "connections", describe_connection));
  } else {
    admin.list_topics(brokers, value_of(call.parameters, "filter").value_or(""),
                      listing_responder(responder, brokers, "topics", describe_topic));
  }
}

void show_brokers(const session::BrokerListing& listing, Responder& responder) {
  listing.refusal
      ? responder.refuse(*listing.refusal)
      : responder.respond_json(Json().put_each("brokers", listing.rows, describe_broker));
}

void show_stats(const session::Statistics& statistics, Responder& responder) {
  statistics.refusal ? responder.refuse(*statistics.refusal)
                     : responder.respond_json(describe_figures(statistics.figures));
}

void show_history(const session::StatisticsHistory& history, Responder& responder) {
  const auto describe = [](const session::PastStatistics& sample) {
    return Json().put("age_ms", sample.age.count()).put("stats", describe_figures(sample.figures));
  };
  history.refusal ? responder.refuse(*history.refusal)
                  : responder.respond_json(Json().put_each("samples", history.samples, describe));
}

void show_metrics(SessionContext& context, Responder& responder) {
  const session::Statistics statistics = context.admin().statistics();
  if (statistics.refusal) {
    responder.refuse(*statistics.refusal);
    return;
  }
  // If storage fails, the other metrics are still sent: that is when they are needed most.
  context.storage().submit(
      engine::ListQueues{.may_be_stale = true, .of_all_namespaces = true},
      [&context, &responder, statistics](const Answer& done) {
        const auto namespaces = context.admin().statistics_by_namespace();
        std::string text = encode_metrics(statistics.figures, statistics.commit_times);
        if (namespaces.size() > 1) text += encode_metrics(namespaces);
        if (done.results) text += encode_metrics(done.results->queues, namespaces);
        responder.respond({.body = std::move(text), .content_type = kMetricsType});
      });
}

void show_health(const session::Admin& admin, Responder& responder) {
  if (admin.is_stopping()) {
    responder.refuse({ErrorCode::kShuttingDown, "the broker is stopping"});
    return;
  }
  Json health;
  health.put("healthy", true);
  if (const auto linked = admin.is_cluster_connected()) health.put("cluster_connected", *linked);
  admin.is_healthy() ? responder.respond_json(health)
                     : responder.refuse({ErrorCode::kStorage, "storage is full, or it is failing"});
}

// HAProxy takes a 404 to mean "send no new clients", and any other failure to mean "dead".
Response readiness(const session::Admin& admin, const Request& request) {
  if (!admin.knows_queues()) {
    return error_response(
        {ErrorCode::kStorage, "the shared store has not been reached since this broker started"});
  }
  if (!admin.is_draining()) return {.body = Json().put("ready", true).line()};
  return error_response(request.query == "draining=404" ? 404 : 503,
                        {ErrorCode::kShuttingDown, "the broker is about to stop"});
}

}  // namespace

void run_handler(const Call& call, const Request& request, const Settings& settings,
                 SessionContext& context, Responder& responder) {
  switch (call.route->operation) {
    case Operation::kPublish:
      publish(call, request, context, responder);
      break;
    case Operation::kListExchanges:
    case Operation::kListBindings:
      run_exchange_handler(call, context.storage(), responder);
      break;
    case Operation::kListTraffic:
    case Operation::kListTopics:
    case Operation::kListConnections:
    case Operation::kKick:
      run_on_brokers(call, context.admin(), responder);
      break;
    case Operation::kListSubscribers:
      context.chat().list_subscribers(
          call.argument,
          listing_responder(responder, session::kAllBrokers, "subscribers", describe_subscriber));
      break;
    case Operation::kListBrokers:
      show_brokers(context.admin().list_brokers(), responder);
      break;
    case Operation::kStats:
      show_stats(context.admin().statistics(), responder);
      break;
    case Operation::kStatsHistory:
      show_history(context.admin().statistics_history(), responder);
      break;
    case Operation::kMe:
      responder.respond_json(describe_caller(context.login(), settings.listeners.ports));
      break;
    case Operation::kHealth:
      show_health(context.admin(), responder);
      break;
    case Operation::kReadiness:
      responder.respond(readiness(context.admin(), request));
      break;
    case Operation::kMetrics:
      show_metrics(context, responder);
      break;
    case Operation::kFile: {
      const Asset file = find_asset(request.path).value();
      responder.respond({.body = std::string(file.body), .content_type = file.content_type});
      break;
    }
    case Operation::kWebSocket:
      upgrade_to_websocket(request, settings, context, responder);
      break;
    case Operation::kEvents:
    case Operation::kRequest:
    case Operation::kClaim:
    case Operation::kPublishBatch:
    case Operation::kManagement:
      break;  // These have state in the session.
    default:
      run_queue_handler(call, request.body, context.storage(), responder);
  }
}

}  // namespace holler::http
