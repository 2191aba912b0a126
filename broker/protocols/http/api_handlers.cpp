#include "broker/protocols/http/api_handlers.h"

#include <string>
#include <utility>

#include "broker/core/text/units.h"
#include "broker/core/topic/topic.h"
#include "broker/protocols/http/codec/publish_attributes.h"
#include "broker/protocols/http/console/assets.h"
#include "broker/protocols/http/listings.h"
#include "broker/protocols/http/metrics.h"

namespace holler::http {

using core::ErrorCode;
using engine::Answer;

void ApiHandlers::run(const Call& call, const Request& request) {
  switch (call.route->operation) {
    case Operation::kPublish:
      publish(call, request);
      break;
    case Operation::kListTopics:
      list_topics(value_of(call.parameters, "filter").value_or(""));
      break;
    case Operation::kListConnections:
      context_.admin().list_connections([this](const session::ConnectionListing& listing) {
        listing.refusal ? responder_.refuse(*listing.refusal)
                        : responder_.respond_json(describe_connections(listing));
      });
      break;
    case Operation::kKick:
      kick(call.argument);
      break;
    case Operation::kListQueues:
      submit(engine::ListQueues(),
             [](const Answer& done) { return describe_queues(*done.results); });
      break;
    case Operation::kPeek:
      peek(call);
      break;
    case Operation::kPurge:
      submit(engine::Purge{call.argument},
             [](const Answer& done) { return Json().put("purged", done.count); });
      break;
    case Operation::kRedrive:
      submit(engine::Redrive{call.argument},
             [](const Answer& done) { return Json().put("redriven", done.count); });
      break;
    case Operation::kStats:
      show_stats();
      break;
    case Operation::kMe:
      responder_.respond_json(describe_caller(context_.login().user(), settings_.listeners.ports));
      break;
    case Operation::kHealth:
      show_health();
      break;
    case Operation::kReadiness:
      show_readiness(request);
      break;
    case Operation::kMetrics:
      show_metrics();
      break;
    case Operation::kFile: {
      const Asset file = find_asset(request.path).value();
      responder_.respond({.body = std::string(file.body), .content_type = file.content_type});
      break;
    }
    case Operation::kEvents:
    case Operation::kWebSocket:
      break;  // The session sends these elsewhere.
  }
}

void ApiHandlers::publish(const Call& call, const Request& request) {
  PublishAttributes given;
  session::PublishResult result{read_publish_attributes(request.fields, call.parameters, given)};
  if (!result.refusal) {
    result = context_.topics().publish(call.argument, {request.body, given.headers, given.reply,
                                                       given.options ? &*given.options : nullptr});
  }
  // Only delaying the response slows a caller that opens a new connection for each message.
  const auto confirm = [this, topic = call.argument](const core::Refusal& error) {
    responder_.respond_when_unpaused(
        error ? refusal(*error) : Response{.body = Json().put("published", topic).line()});
  };
  result.stored ? context_.storage().when_done(result.stored, confirm) : confirm(result.refusal);
}

void ApiHandlers::list_topics(std::string_view filter) {
  session::TopicListing listing{filter.empty() ? std::nullopt : core::check_pattern(filter)};
  if (!listing.refusal) listing = context_.admin().list_topics(filter);
  listing.refusal ? responder_.refuse(*listing.refusal)
                  : responder_.respond_json(describe_topics(listing.rows, listing.omitted));
}

void ApiHandlers::kick(std::string_view id) {
  const auto target = core::parse_number(id);
  if (!target) {
    responder_.refuse({ErrorCode::kSyntax, "a connection's id is a number, from /v1/connections"});
    return;
  }
  context_.admin().kick(*target, [this, target](const core::Refusal& error, bool found) {
    found ? responder_.respond_json(Json().put_id("kicked", *target))
          : responder_.refuse(
                error.value_or(core::Error{ErrorCode::kNotFound, "no connection has that id"}));
  });
}

void ApiHandlers::peek(const Call& call) {
  const auto text = value_of(call.parameters, "count");
  // A malformed count becomes 0, which the engine refuses with a text that gives the valid range.
  const auto count = text ? std::optional(core::parse_number(*text).value_or(0)) : std::nullopt;
  submit(engine::Peek{call.argument, count},
         [](const Answer& done) { return describe_jobs(done.results->jobs); });
}

void ApiHandlers::show_stats() {
  const session::Statistics statistics = context_.admin().statistics();
  Json figures;
  for (const auto& [name, value] : statistics.figures) figures.put(name, value);
  statistics.refusal ? responder_.refuse(*statistics.refusal) : responder_.respond_json(figures);
}

void ApiHandlers::show_metrics() {
  const session::Statistics statistics = context_.admin().statistics();
  if (statistics.refusal) {
    responder_.refuse(*statistics.refusal);
    return;
  }
  // If storage fails, the other metrics are still sent: that is when they are needed most.
  context_.storage().submit(
      engine::ListQueues{.may_be_stale = true}, [this, statistics](const Answer& done) {
        std::string text = encode_metrics(statistics.figures, statistics.commit_times);
        if (done.results) text += encode_metrics(done.results->queues);
        responder_.respond({.body = std::move(text), .content_type = kMetricsType});
      });
}

// A broker that is stopping never gets here, but closes the connection with a 503 too.
void ApiHandlers::show_health() {
  const session::Admin& admin = context_.admin();
  Json health;
  health.put("healthy", true);
  if (const auto linked = admin.is_cluster_connected()) health.put("cluster_connected", *linked);
  admin.is_healthy()
      ? responder_.respond_json(health)
      : responder_.refuse({ErrorCode::kStorage, "storage is full, or it is failing"});
}

// To HAProxy a 404 means to send no new clients, and any other failure that the broker is dead.
void ApiHandlers::show_readiness(const Request& request) {
  if (context_.admin().is_draining()) {
    responder_.respond(refusal(request.query == "draining=404" ? 404 : 503,
                               {ErrorCode::kShuttingDown, "the broker is about to stop"}));
  } else {
    responder_.respond_json(Json().put("ready", true));
  }
}

void ApiHandlers::submit(engine::Command command, std::function<Json(const Answer&)> describe) {
  context_.storage().submit(
      std::move(command), [this, describe = std::move(describe)](const Answer& done) {
        done.refusal ? responder_.refuse(*done.refusal) : responder_.respond_json(describe(done));
      });
}

}  // namespace holler::http
