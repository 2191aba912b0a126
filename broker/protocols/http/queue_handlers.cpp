#include "broker/protocols/http/queue_handlers.h"

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/core/text/units.h"
#include "broker/engine/api/work_queue.h"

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

// Reads the values of query parameters, and remembers the first that is malformed.
class ParameterReader {
 public:
  explicit ParameterReader(const Fields& parameters) : parameters_(parameters) {}

  const core::Refusal& refusal() const { return refusal_; }

  std::string text(std::string_view name) const {
    return std::string(value_of(parameters_, name).value_or(""));
  }
  std::optional<std::uint64_t> number(std::string_view name) {
    return parse(name, core::parse_number, "a whole number");
  }
  std::optional<core::Duration> duration(std::string_view name) {
    return parse(name, core::parse_duration, "a time with its unit, as in 250ms or 30s");
  }
  bool flag(std::string_view name) {
    return parse(name, parse_flag, "true or false").value_or(false);
  }

 private:
  static std::optional<bool> parse_flag(std::string_view text) {
    if (text.empty() || core::equal_ignoring_case(text, "true")) return true;
    return core::equal_ignoring_case(text, "false") ? std::optional(false) : std::nullopt;
  }

  template <class T>
  std::optional<T> parse(std::string_view name, std::optional<T> (*parser)(std::string_view),
                         std::string_view expected) {
    const auto given = value_of(parameters_, name);
    const std::optional<T> value = given ? parser(core::trim_blanks(*given)) : std::nullopt;
    if (given && !value && !refusal_) {
      refusal_ = {core::ErrorCode::kSyntax, std::string(name).append(" takes ").append(expected)};
    }
    return value;
  }

  const Fields& parameters_;
  core::Refusal refusal_;
};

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

QueueCall to_queue_call(const Call& call, ParameterReader& given) {
  const std::string& name = call.argument;
  // No job has the id 0, so the engine refuses one that is too large to read.
  const std::uint64_t job = core::parse_number(call.job).value_or(0);
  switch (call.route->operation) {
    case Operation::kPeek:
      return list_or_peek(call, given);
    case Operation::kPurge:
      return {engine::Purge{name}, count_as("purged")};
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
    default:
      return {engine::ListQueues(), describe_queues};
  }
}

}  // namespace

void run_queue_handler(const Call& call, session::Storage& storage, Responder& responder) {
  ParameterReader given(call.parameters);
  QueueCall queue_call = to_queue_call(call, given);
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
