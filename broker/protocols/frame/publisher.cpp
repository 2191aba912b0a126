#include "broker/protocols/frame/publisher.h"

#include <optional>
#include <string>

#include "broker/core/topic/topic.h"
#include "broker/protocols/frame/codec/convert.h"

namespace holler::frame {

bool Publisher::publish(const v1::Publish& frame, Cursor& next) {
  for (; next.batch < frame.batches_size(); next = {next.batch + 1}) {
    if (!publish_batch(frame.batches(next.batch), next)) return false;
  }
  return true;
}

bool Publisher::publish_batch(const v1::Batch& batch, Cursor& next) {
  const auto count = static_cast<int>(wire::message_count(batch));
  const std::string_view reply = batch.reply();
  const std::string_view payloads = batch.payloads();
  std::string headers;
  core::Refusal refusal = pack(batch.headers(), headers);
  if (!refusal && !reply.empty()) refusal = core::check_topic(reply);
  std::optional<core::MessageOptions> options;
  if (batch.has_options()) {
    const v1::QueueOptions& given = batch.options();
    options = {duration_of(given.delay_ms()), given.id(), given.key(), given.priority()};
    if (!given.id().empty() && count > 1) {
      refusal = {core::ErrorCode::kSyntax,
                 "an id names one message, so its batch may have no more"};
    }
  }

  const session::FlowControl& flow = context_.flow();
  session::PublishBatch out(context_.topics());
  Cursor at = next;
  for (; at.item < count && flow.may_continue(); ++at.item) {
    const std::string_view payload =
        batch.sizes().empty() ? payloads : payloads.substr(at.offset, batch.sizes(at.item));
    at.offset += payload.size();
    if (refusal) {
      results_.add({refusal});
    } else if (!options && out.try_append_same({payload, headers, reply})) {
      results_.add_accepted();
    } else {
      results_.add(
          out.append(batch.topic(), {payload, headers, reply, options ? &*options : nullptr}));
    }
  }
  next = at;
  return at.item == count;
}

void Publisher::request(const v1::Request& frame) {
  std::string headers;
  core::Refusal refusal = pack(frame.headers(), headers);
  const core::Duration timeout =
      frame.timeout_ms() == 0 ? core::kDefaultRequestTimeout : core::Duration(frame.timeout_ms());
  if (!refusal) {
    refusal =
        context_.topics().request(frame.id(), frame.topic(), {frame.payload(), headers}, timeout);
  }
  if (refusal) writer_.write_result(frame.id(), refusal);
}

std::size_t Publisher::on_reply(std::uint64_t request, const core::Message& reply) {
  v1::ServerFrame frame = result_frame(request, std::nullopt);
  v1::Reply& out = *frame.mutable_result()->mutable_reply();
  out.set_payload(std::string(reply.payload));
  out.set_reply(std::string(reply.reply));
  unpack(reply.headers, *out.mutable_headers());
  return writer_.write(frame);
}

}  // namespace holler::frame
