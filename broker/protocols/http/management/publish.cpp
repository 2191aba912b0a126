#include <utility>

#include "broker/protocols/amqp/codec/metadata.h"
#include "broker/protocols/http/management/codec/messages.h"
#include "broker/protocols/http/management/codec/tables.h"
#include "broker/protocols/http/management/handlers.h"

namespace holler::http::management {
namespace {

amqp::Metadata check_publication(ApiCall& call, const Publication& message) {
  amqp::Properties properties;
  if (!amqp::decode_properties(message.properties, properties))
    reject("the properties are malformed");
  const session::Login& login = call.context().login();
  const std::string_view sender =
      login.has_users() ? std::string_view(call.user()->name) : properties.user_id.value_or("");
  amqp::Metadata metadata;
  reject_failure(amqp::read_message({sender, login.rights()}, call.path.name, message.key,
                                    properties, metadata));
  return metadata;
}

bool was_routed(ApiCall& call, const engine::Answer& answer) {
  const core::Refusal& refusal = answer.refusal_of(0);
  // RabbitMQ calls a missing exchange a bad request here.
  if (refusal && refusal->code == core::ErrorCode::kNotFound) reject(refusal->text);
  reject_if(refusal);
  if (!answer.results || answer.results->failures.empty()) return true;
  const engine::EntryFailure& failure = answer.results->failures.front();
  if (!failure.returned) reject("a queue at its limit has rejected the message");
  // The engine does not know of subscribers.
  return failure.was_published &&
         call.context().topics().has_subscribers(failure.returned->routing_key());
}

void respond_routed(ApiCall& call, bool is_routed) {
  call.responder().respond_when_unpaused({.body = Json().put("routed", is_routed).line()});
}

void send_reply(ApiCall& call, Publication& message) {
  const amqp::Metadata metadata = check_publication(call, message);
  if (metadata.has_properties_in_body) message.payload.insert(0, metadata.envelope().properties);
  reject_if(call.context()
                .topics()
                .publish(metadata.topic, {message.payload, metadata.headers, metadata.reply,
                                          metadata.options.get()})
                .refusal);
}

// It asks first, because the reply ends the request. It sends either way, so that a refusal is the
// same whether or not anyone waits.
void publish_reply(ApiCall& call, std::string_view topic, Publication message) {
  call.context().admin().find_requester(
      topic,
      [self = call.shared_from_this(), message = std::move(message)](bool is_awaited) mutable {
        self->guard([&] {
          send_reply(*self, message);
          respond_routed(*self, is_awaited);
        });
      });
}

}  // namespace

void publish(ApiCall& call) {
  session::SessionContext& context = call.context();
  reject_if(context.login().choose_namespace(call.vhost->name));
  context.flow().spend(32 * call.body.size());
  Publication message =
      read_publication(parse_body(call.body, {.bytes = context.broker().limits.max_payload}));
  const amqp::Metadata metadata = check_publication(call, message);
  if (metadata.is_direct_reply()) {
    publish_reply(call, metadata.topic, std::move(message));
    return;
  }
  engine::Publish command{.stops_at_error = true};
  engine::Publish::Entry& entry = command.entries.emplace_back();
  entry.message.payload = std::move(message.payload);
  entry.mandatory = true;  // So that the answer says whether it was routed.
  metadata.copy_to(entry);
  context.storage().submit(std::move(command),
                           [self = call.shared_from_this()](const engine::Answer& answer) {
                             self->guard([&] { respond_routed(*self, was_routed(*self, answer)); });
                           });
}

}  // namespace holler::http::management
