#include "broker/protocols/http/publish_handlers.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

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

void BatchPublisher::start(const Request& request) {
  auto batch = std::make_unique<Batch>();
  core::Refusal refusal;
  if (std::ranges::any_of(request.fields,
                          [](const Field& each) { return each.name.starts_with("holler-"); })) {
    refusal = {core::ErrorCode::kSyntax,
               "a batch takes no Holler- fields; give each message its options"};
  }
  if (!refusal) refusal = read_batch(request.body, batch->messages);
  if (!refusal) {
    refusal = context_.flow().set_session_memory(request.body.size() +
                                                 batch->messages.size() * sizeof(BatchMessage));
  }
  context_.flow().spend(32 * request.body.size());
  if (refusal) {
    responder_.refuse(*refusal);
    return;
  }
  batch->results.resize(batch->messages.size());
  batch->unanswered = batch->messages.size();
  batch_ = std::move(batch);
  resume();
}

void BatchPublisher::resume() {
  if (!batch_) return;
  session::FlowControl& flow = context_.flow();
  for (; batch_->next < batch_->messages.size(); ++batch_->next) {
    if (!flow.may_continue()) {
      flow.resume_later();
      return;
    }
    const auto& [topic, payload, attributes] = batch_->messages[batch_->next];
    publish_one(topic, payload, attributes, context_,
                [this, index = batch_->next](const core::Refusal& refusal,
                                             const engine::PublishOutcome& outcome) {
                  Json& result = batch_->results[index].emplace();
                  if (refusal) {
                    result = to_json(*refusal);
                    ++batch_->refused;
                  } else {
                    put_outcome(result, outcome);
                  }
                  --batch_->unanswered;
                  respond_if_done();
                });
  }
  respond_if_done();
}

void BatchPublisher::respond_if_done() {
  if (!batch_->is_published() || batch_->unanswered > 0) return;
  const std::unique_ptr<Batch> batch = std::move(batch_);
  context_.flow().set_session_memory(0);
  responder_.respond_when_unpaused(batch->response());
}

std::optional<Response> BatchPublisher::cut_short() const {
  if (!batch_ || batch_->is_published()) return std::nullopt;
  return batch_->response();
}

Response BatchPublisher::Batch::response() const {
  constexpr int kMultiStatus = 207;
  const Json unknown = to_json(core::Error{core::ErrorCode::kStorage, "the outcome is unknown"});
  const Json unpublished =
      to_json(core::Error{core::ErrorCode::kShuttingDown, "this was not published; send it again"});
  std::vector<Json> all;
  std::size_t failed = refused;
  for (const std::optional<Json>& result : results) {
    if (!result) ++failed;
    all.push_back(result.value_or(all.size() < next ? unknown : unpublished));
  }
  const Json object = Json().put("refused", failed).put_each("results", all, std::identity());
  return {failed == 0 ? 200 : kMultiStatus, object.line()};
}

}  // namespace holler::http
