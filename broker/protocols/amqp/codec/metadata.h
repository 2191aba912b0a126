#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/topic/topic.h"
#include "broker/engine/api/commands.h"
#include "broker/protocols/amqp/codec/error.h"
#include "broker/protocols/amqp/codec/properties.h"

namespace holler::amqp {

// Everything about a published message but its body. Consecutive messages with the same exchange,
// key and properties share one, so that the properties are decoded and checked once.
struct Metadata {
  engine::ScopeId channel = 0;
  std::string sent_properties;
  std::shared_ptr<const core::MessageOptions> options;  // With the envelope.
  std::string topic;    // Set only for amq.topic and for direct replies.
  std::string headers;  // The properties, as other protocols see them.
  std::string reply;    // The reply topic.
  std::vector<std::string> cc_keys;
  std::string reply_queue;              // Its reply_to, if the publisher has no right to that name.
  bool has_properties_in_body = false;  // See wrap_reply().
  std::size_t bytes = 0;                // Of all its strings.

  bool is_direct_reply() const { return core::is_internal(topic); }
  const core::Envelope& envelope() const { return *options->envelope; }
  void copy_to(engine::Publish::Entry& result) const {
    result.message.options = options;
    if (!headers.empty()) result.message.headers = headers;
    if (!reply.empty()) result.message.reply = reply;
    if (!cc_keys.empty()) result.extra_keys = cc_keys;
    if (!reply_queue.empty()) result.reply_queue = reply_queue;
  }
};

struct Sender {
  std::string_view login;
  const core::Rights& rights;
  std::string_view reply_topic;  // That of its direct reply-to consumer, or empty.
};

// Checks a message that is being published, and fills in all but `channel` and `sent_properties`.
Failure read_message(const Sender& sender, std::string_view exchange, std::string_view key,
                     Properties properties, Metadata& metadata);

}  // namespace holler::amqp
