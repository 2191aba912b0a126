#include "broker/protocols/http/publish_handlers.h"

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "broker/protocols/http/codec/batch.h"

namespace holler::http {
namespace {

Json& put_outcome(Json& object, const engine::PublishOutcome& outcome) {
  object.put("queues", outcome.queues).put("duplicate", outcome.is_duplicate);
  return outcome.seq == 0 ? object : object.put_id("seq", outcome.seq);
}

// Calls `done` at once or later.
void publish_one(std::string_view topic, std::string_view payload, const PublishAttributes& given,
                 session::SessionContext& context,
                 std::function<void(const core::Refusal&, const engine::PublishOutcome&)> done) {
  const auto [refusal, stored] = context.topics().publish(
      topic, {payload, given.headers, given.reply, given.options ? &*given.options : nullptr});
  if (!stored) {
    done(refusal, {});
    return;
  }
  context.storage().when_answered(
      stored.command, [index = stored.index, done = std::move(done)](const engine::Answer& answer) {
        done(answer.refusal_of(index), answer.outcome_of(index));
      });
}

}  // namespace

void publish(const Call& call, const Request& request, session::SessionContext& context,
             Responder& responder) {
  PublishAttributes given;
  if (const auto refusal = read_publish_attributes(request.fields, call.parameters, given)) {
    responder.respond_when_unpaused(error_response(*refusal));
    return;
  }
  publish_one(call.argument, request.body, given, context,
              [&responder, topic = call.argument,
               tells_outcome = given.options && given.options->wants_outcome](
                  const core::Refusal& refusal, const engine::PublishOutcome& outcome) {
                Json object;
                object.put("published", topic);
                if (tells_outcome) put_outcome(object, outcome);
                responder.respond_when_unpaused(refusal ? error_response(*refusal)
                                                        : Response{.body = object.line()});
              });
}

void publish_batch(const Request& request, session::SessionContext& context, Responder& responder) {
  std::vector<BatchMessage> messages;
  context.flow().spend(32 * request.body.size());
  if (const auto refusal = read_batch(request.body, messages)) {
    responder.refuse(*refusal);
    return;
  }
  struct Progress {
    std::vector<Json> results;
    std::size_t unanswered = 0;
    std::size_t refused = 0;
  };
  // One more, so that it does not end before all have been published.
  const auto progress =
      std::make_shared<Progress>(Progress{std::vector<Json>(messages.size()), messages.size() + 1});
  const auto count_answer = [progress, &responder] {
    if (--progress->unanswered > 0) return;
    constexpr int kMultiStatus = 207;
    const Json object = Json()
                            .put("refused", progress->refused)
                            .put_each("results", progress->results, std::identity());
    responder.respond_when_unpaused({progress->refused == 0 ? 200 : kMultiStatus, object.line()});
  };
  for (std::size_t index = 0; index < messages.size(); ++index) {
    const auto& [topic, payload, attributes] = messages[index];
    publish_one(topic, payload, attributes, context,
                [progress, index, count_answer](const core::Refusal& refusal,
                                                const engine::PublishOutcome& outcome) {
                  Json& result = progress->results[index];
                  if (refusal) {
                    result = to_json(*refusal);
                    ++progress->refused;
                  } else {
                    put_outcome(result, outcome);
                  }
                  count_answer();
                });
  }
  count_answer();
}

}  // namespace holler::http
