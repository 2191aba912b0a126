#include "broker/protocols/http/queue_handlers.h"

#include <fmt/format.h>

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "broker/core/text/units.h"
#include "broker/engine/api/work_queue.h"
#include "broker/protocols/http/codec/parameters.h"
#include "broker/protocols/http/codec/receipt.h"

namespace holler::http {
namespace {

using engine::Answer;

// The describe_ functions make the JSON objects that openapi.yaml specifies.

std::string_view name_of(engine::Lifetime lifetime) {
  if (lifetime == engine::Lifetime::kDurable) return "durable";
  return lifetime == engine::Lifetime::kMemory ? "memory" : "temporary";
}

Json describe_queue(const engine::QueueSummary& queue) {
  return Json()
      .put("name", queue.name)
      .put_each("patterns", queue.patterns, std::identity())
      .put("waiting", queue.counts.waiting)
      .put("delayed", queue.counts.delayed)
      .put("held", queue.counts.held)
      .put("consumers", queue.consumers)
      .put("paused", queue.is_paused)
      .put("oldest_age_ms", queue.oldest_age.count())
      .put("lifetime", name_of(queue.spec->lifetime()))
      .put("attempts", queue.spec->retry.max_attempts)
      .put("backoff_ms", queue.spec->retry.backoff.count())
      .put("deadline_ms", queue.spec->retry.deadline.count())
      .put("max", queue.spec->overflow.max_jobs.value_or(0))
      .put("ttl_ms", queue.spec->expiry.ttl.value_or(core::Duration(0)).count());
}

Json describe_rule(const store::KeepRule& rule) {
  return Json()
      .put("pattern", rule.pattern)
      .put("count", rule.count)
      .put("age_ms", rule.age.count());
}

Json describe_peeked(const store::Job& job) {
  Json object;
  put_message(object, job.message.topic, job.message.view());
  return object.put("attempts", job.attempts);
}

Json describe_queues(const Answer& answer) {
  return Json()
      .put_each("queues", answer.results->queues, describe_queue)
      .put_each("history", answer.results->rules, describe_rule);
}

Json describe_job(const engine::JobInfo& job) {
  Json message;
  put_message(message, job.message.topic, job.message.view());
  Json object;
  object.put_id("id", static_cast<std::uint64_t>(job.id))
      .put("queue", job.queue)
      .put("state", engine::name_of(job.status))
      .put("attempts", job.attempts)
      .put("priority", job.priority)
      .put("age_ms", job.age.count());
  if (job.due_in.count() > 0) object.put("due_in_ms", job.due_in.count());
  if (!job.key.empty()) object.put_bytes("key", job.key);
  if (job.behind != 0) object.put_id("behind", static_cast<std::uint64_t>(job.behind));
  if (!job.holder.empty()) object.put("holder", job.holder);
  if (!job.last_error.empty()) object.put("last_error", job.last_error);
  if (!job.dead_reason.empty()) object.put("dead_reason", job.dead_reason);
  return object.put("payload_size", job.payload_size).put("message", message);
}

Json describe_page(const Answer& answer) {
  const engine::JobPage& page = answer.results->page;
  Json object;
  object.put_each("jobs", page.jobs, describe_job);
  return page.next.empty() ? object.put_null("next") : object.put("next", page.next);
}

Json describe_activity(const engine::Activity& activity) {
  return Json()
      .put("delivered", activity.delivered)
      .put("acknowledged", activity.acknowledged)
      .put("failed", activity.failed);
}

Json describe_consumer(const engine::ConsumerInfo& consumer) {
  return Json()
      .put("id", fmt::format("{}-{}-{}", consumer.broker, consumer.client, consumer.tag))
      .put("holder", consumer.holder)
      .put("prefetch", consumer.prefetch)
      .put("held", consumer.held)
      .put("priority", consumer.priority)
      .put("age_ms", consumer.age.count())
      .put("totals", describe_activity(consumer.activity));
}

Json describe_consumers(const Answer& answer) {
  const engine::ConsumerListing& listing = answer.results->consumers;
  Json object;
  object.put_each("consumers", listing.rows, describe_consumer)
      .put("omitted", listing.omitted)
      .put("totals", describe_activity(listing.activity));
  if (listing.since_poll) object.put("since_poll_ms", listing.since_poll->count());
  return object;
}

// A command, and what makes the response to its success.
struct QueueCall {
  engine::Command command;
  std::function<Json(const Answer&)> describe;
};

auto confirm_with(std::string_view key, const std::string& value) {
  return [object = Json().put(key, value)](const Answer&) { return object; };
}

auto count_as(std::string_view key) {
  return [key](const Answer& done) { return Json().put(key, done.count); };
}

QueueCall list_or_peek(const Call& call, const ParameterReader& given) {
  // A malformed count becomes 0, which the engine refuses with a text that gives the valid range.
  std::optional<std::uint64_t> count;
  if (const auto text = value_of(call.parameters, "count")) {
    count = core::parse_number(*text).value_or(0);
  }
  if (!value_of(call.parameters, "state") && !value_of(call.parameters, "page")) {
    return {engine::Peek{call.argument, count}, [](const Answer& done) {
              return Json().put_each("jobs", done.results->jobs, describe_peeked);
            }};
  }
  return {engine::ListJobs{call.argument, given.text("state"), given.text("page"), count},
          describe_page};
}

QueueCall settle_claim(const Call& call, engine::Settle settle) {
  const std::optional<engine::Receipt> receipt = decode_receipt(call.argument);
  if (!receipt)
    return {engine::Refused{
        {core::ErrorCode::kSyntax, "that is no receipt; a claim gives one with each job"}}};
  return {engine::SettleClaim{*receipt, std::move(settle)}, confirm_with("receipt", call.argument)};
}

QueueCall to_queue_call(const Call& call, std::string_view body, ParameterReader& given) {
  using Action = engine::Settle::Action;
  const std::string& name = call.argument;
  // No job has the id 0, so the engine refuses one that is too large to read.
  const std::uint64_t job = core::parse_number(call.job).value_or(0);
  switch (call.route->operation) {
    case Operation::kPeek:
      return list_or_peek(call, given);
    case Operation::kPurge:
      return {engine::Purge{name}, count_as("purged")};
    case Operation::kDropQueue:
      return {engine::DeleteQueue{name}, confirm_with("queue", name)};
    case Operation::kRedrive:
      return {engine::Redrive{name}, count_as("redriven")};
    case Operation::kDeclareQueue:
      return {engine::declare_work_queue({name, given.text("pattern"), given.number("attempts"),
                                          given.number("max"), given.duration("backoff"),
                                          given.duration("deadline"), given.duration("ttl"),
                                          given.flag("memory")}),
              confirm_with("queue", name)};
    case Operation::kChangeQueue:
      return {engine::ChangeQueue{name, given.number("attempts"), given.number("max"),
                                  given.duration("backoff"), given.duration("deadline"),
                                  given.duration("ttl")},
              confirm_with("queue", name)};
    case Operation::kPauseQueue:
    case Operation::kResumeQueue:
      return {engine::ChangeQueue{.name = name,
                                  .paused = call.route->operation == Operation::kPauseQueue},
              confirm_with("queue", name)};
    case Operation::kShowJob:
      return {engine::ListJobs{.name = name, .only_job = job},
              [](const Answer& done) { return describe_job(done.results->page.jobs.at(0)); }};
    case Operation::kRetryJob:
      return {engine::ManageJob{name, job}, confirm_with("job", call.job)};
    case Operation::kDeleteJob:
      return {engine::ManageJob{name, job, engine::ManageJob::Action::kDelete},
              confirm_with("job", call.job)};
    case Operation::kListConsumers:
      return {engine::ListConsumers{name}, describe_consumers};
    case Operation::kAcknowledge:
      return settle_claim(call, {.action = Action::kAck});
    case Operation::kFail:
      return settle_claim(call,
                          {.action = given.flag("dead") ? Action::kDeadLetter : Action::kRetry,
                           .delay = given.duration("delay"),
                           .error = engine::job_error(body)});
    case Operation::kRenew:
      return settle_claim(call, {.action = Action::kTouch});
    default:
      return {engine::ListQueues(), describe_queues};
  }
}

}  // namespace

void run_queue_handler(const Call& call, std::string_view body, session::Storage& storage,
                       Responder& responder) {
  ParameterReader given(call.parameters);
  QueueCall queue_call = to_queue_call(call, body, given);
  if (given.refusal()) {
    responder.refuse(*given.refusal());
    return;
  }
  storage.submit(std::move(queue_call.command),
                 [&responder, describe = std::move(queue_call.describe)](const Answer& done) {
                   done.refusal ? responder.refuse(*done.refusal)
                                : responder.respond_json(describe(done));
                 });
}

}  // namespace holler::http
