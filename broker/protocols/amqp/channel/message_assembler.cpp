#include "broker/protocols/amqp/channel/message_assembler.h"

#include <fmt/format.h>

namespace holler::amqp {
namespace {

Error too_large(std::uint64_t size, std::size_t max) {
  return {kPreconditionFailed,
          fmt::format("message size {} is larger than configured max size {}; send it in parts, or "
                      "raise --max-payload",
                      size, max)};
}

}  // namespace

Failure MessageAssembler::run(const BasicPublish& method) {
  if (method.immediate) return Error{kNotImplemented, "immediate=true"};
  expected_ = FrameType::kHeader;
  message_.mandatory = method.mandatory;
  if (exchange_ != method.exchange) exchange_ = method.exchange;
  if (key_ != method.routing_key) key_ = method.routing_key;
  return std::nullopt;
}

Failure MessageAssembler::on_header(std::string_view payload) {
  ContentHeader header;
  if (expected_ != FrameType::kHeader || !decode_content_header(payload, header)) {
    return Error{kUnexpectedFrame, "a content header of class 60 follows each basic.publish"};
  }
  const std::size_t max = channel_.connection.session.broker().limits.max_payload;
  if (header.body_size > max) return too_large(header.body_size, max);
  const Metadata* last = last_metadata_.get();
  if (last == nullptr || last->channel != channel_.scope ||
      last->sent_properties != header.properties || last->envelope().key != key_ ||
      last->envelope().exchange != exchange_) {
    if (auto failure = read_metadata(header.properties)) return failure;
  }
  if (last_metadata_->has_properties_in_body) {
    const std::size_t size = header.body_size + last_metadata_->envelope().properties.size();
    if (size > max) return too_large(size, max);
  }
  message_.metadata = last_metadata_;
  message_.last_part = {};
  body_size_ = header.body_size;
  expected_ = body_size_ == 0 ? FrameType::kMethod : FrameType::kBody;
  return std::nullopt;
}

Failure MessageAssembler::on_body(std::string_view part) {
  if (expected_ != FrameType::kBody) {
    return Error{kUnexpectedFrame, "a body follows basic.publish and its content header"};
  }
  const std::size_t missing = body_size_ - message_.earlier_parts.size();
  if (part.size() > missing) {
    return Error{kFrameError, "a body is longer than its content header says"};
  }
  channel_.connection.session.flow().spend(part.size());
  if (part.size() < missing) {
    message_.earlier_parts.append(part);
  } else {
    message_.last_part = part;
    expected_ = FrameType::kMethod;
  }
  return std::nullopt;
}

Failure MessageAssembler::read_metadata(std::string_view sent_properties) {
  session::SessionContext& session = channel_.connection.session;
  session.flow().spend(16 * sent_properties.size());
  Properties properties;
  if (!decode_properties(sent_properties, properties)) return malformed_frame();
  const std::string& login =
      session.login().has_users() ? session.login().user()->name : channel_.connection.login;
  auto metadata = std::make_shared<Metadata>();
  metadata->sent_properties = sent_properties;
  if (auto failure = read_message({login, session.login().rights(), reply_topic_}, exchange_, key_,
                                  properties, *metadata)) {
    return failure;
  }
  metadata->channel = channel_.scope;
  last_metadata_ = std::move(metadata);
  return std::nullopt;
}

}  // namespace holler::amqp
