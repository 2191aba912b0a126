#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/protocols/http/console/assets.h"
#include "broker/protocols/http/listings.h"
#include "broker/protocols/http/metrics.h"
#include "broker/protocols/http/publication.h"
#include "broker/protocols/http/session.h"

namespace holler::http {

using core::ErrorCode;
using engine::Answer;

void Session::run(const Call& call) {
  switch (call.route->operation) {
    case Operation::kPublish:
      publish_body(call);
      break;
    case Operation::kEvents:
      follow(call);
      break;
    case Operation::kListTopics:
      show_topics(value_of(call.parameters, "filter").value_or(""));
      break;
    case Operation::kListConnections:
      show_connections();
      break;
    case Operation::kKick:
      close_connection(call.argument);
      break;
    case Operation::kListQueues:
      ask_storage(engine::ListQueues(),
                  [](const Answer& done) { return describe_queues(*done.results); });
      break;
    case Operation::kPeek:
      peek(call);
      break;
    case Operation::kPurge:
      ask_storage(engine::Purge{call.argument},
                  [](const Answer& done) { return Json().put("purged", done.count); });
      break;
    case Operation::kRedrive:
      ask_storage(engine::Redrive{call.argument},
                  [](const Answer& done) { return Json().put("redriven", done.count); });
      break;
    case Operation::kStats:
      show_stats();
      break;
    case Operation::kMe:
      respond(describe_caller(context_.login().user(), http_->ports));
      break;
    case Operation::kHealth:
      show_health();
      break;
    case Operation::kReadiness:
      show_readiness();
      break;
    case Operation::kMetrics:
      show_metrics();
      break;
    case Operation::kWebSocket:
      upgrade();
      break;
    case Operation::kFile: {
      const Asset file = find_asset(reader_->request().path).value();
      respond(Response{.body = std::string(file.body), .content_type = file.content_type});
      break;
    }
  }
}

void Session::publish_body(const Call& call) {
  const Request& request = reader_->request();
  Publication extras;
  session::PublishResult receipt{read_publication(request.fields, call.parameters, extras)};
  if (!receipt.refusal) {
    receipt = context_.topics().publish(call.argument, {request.body, extras.headers, extras.reply},
                                        extras.options ? &*extras.options : nullptr);
  }
  if (receipt.command == 0) {
    confirm(receipt.refusal, call.argument);
  } else {
    context_.storage().when_answered(
        receipt.command,
        [this, topic = call.argument](const Answer& done) { confirm(done.refusal, topic); });
  }
}

void Session::confirm(const core::Refusal& error, const std::string& topic) {
  Response answer =
      error ? refusal(*error) : Response{.body = Json().put("published", topic).line()};
  if (context_.flow().is_paused()) {
    // Not being read would not slow a caller that connects anew for each message.
    exchange_.held_answer = std::move(answer);
  } else {
    respond(std::move(answer));
  }
}

void Session::show_topics(std::string_view filter) {
  const core::Refusal error = filter.empty() ? std::nullopt : core::check_pattern(filter);
  const session::TopicListing listing =
      error ? session::TopicListing{error} : context_.admin().list_topics(filter);
  listing.refusal ? respond(refusal(*listing.refusal))
                  : respond(describe_topics(listing.rows, listing.omitted));
}

void Session::show_connections() {
  context_.admin().list_connections([this](const session::ConnectionListing& listing) {
    listing.refusal ? respond(refusal(*listing.refusal)) : respond(describe_connections(listing));
  });
}

void Session::close_connection(std::string_view id) {
  const auto victim = core::parse_number(id);
  if (!victim) {
    respond(refusal({ErrorCode::kSyntax, "a connection's id is a number, from /v1/connections"}));
    return;
  }
  context_.admin().kick(*victim, [this, victim](const core::Refusal& error, bool found) {
    if (found) {
      respond(Json().put_id("kicked", *victim));
    } else {
      respond(
          refusal(error.value_or(core::Error{ErrorCode::kNotFound, "no connection has that id"})));
    }
  });
}

void Session::peek(const Call& call) {
  const auto text = value_of(call.parameters, "count");
  // Storage refuses 0, and says what a count may be.
  const auto count = text ? std::optional(core::parse_number(*text).value_or(0)) : std::nullopt;
  ask_storage(engine::Peek{call.argument, count},
              [](const Answer& done) { return describe_jobs(done.results->jobs); });
}

void Session::show_stats() {
  const session::Statistics report = context_.admin().statistics();
  Json figures;
  for (const auto& [name, value] : report.figures) figures.put(name, value);
  report.refusal ? respond(refusal(*report.refusal)) : respond(figures);
}

void Session::show_metrics() {
  const session::Statistics report = context_.admin().statistics();
  if (report.refusal) {
    respond(refusal(*report.refusal));
    return;
  }
  // The rest is wanted most when storage fails.
  context_.storage().submit(engine::ListQueues(), [this, report](const Answer& done) {
    std::string text = encode_metrics(report.figures, report.commit_times);
    if (done.results) text += encode_metrics(done.results->queues);
    respond(Response{.body = std::move(text), .content_type = kMetricsType});
  });
}

// A broker that is stopping runs no request, and its farewell is a 503 too.
void Session::show_health() {
  Json health;
  health.put("healthy", true);
  if (const auto connected = context_.admin().is_cluster_connected())
    health.put("cluster_connected", *connected);
  context_.admin().is_healthy()
      ? respond(health)
      : respond(refusal({ErrorCode::kStorage, "storage is full, or it is failing"}));
}

// To HAProxy a 404 means to send no new clients, and any other failure that the broker is dead.
void Session::show_readiness() {
  if (!context_.admin().is_draining()) {
    respond(Json().put("ready", true));
    return;
  }
  respond(refusal(reader_->request().query == "draining=404" ? 404 : 503,
                  {ErrorCode::kShuttingDown, "the broker is about to stop"}));
}

void Session::ask_storage(engine::Order order, std::function<Json(const Answer&)> describe) {
  context_.storage().submit(
      std::move(order), [this, describe = std::move(describe)](const Answer& done) {
        done.refusal ? respond(refusal(*done.refusal)) : respond(describe(done));
      });
}

}  // namespace holler::http
