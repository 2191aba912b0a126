#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "broker/core/message/message.h"

namespace holler::session {

// The open batch of a thread: consecutive messages from one publisher to one topic, which are
// routed together. It is here so that adding a message is inline. Protocols use PublishBatch, and
// the router derives from this.
class BatchBuffer {
 public:
  bool is_open_for(std::string_view topic) const { return is_open_ && topic == topic_; }

  // The fast path. Returns false, without adding the message, if no batch is open, the topic is
  // stored, or the payload is too large.
  bool try_add(const core::Message& message) {
    if (!is_live_only_ || message.payload.size() > max_payload_) return false;
    add(message);
    return true;
  }

  // Routes the open batch, if there is one.
  void flush() {
    if (!is_open_) return;
    is_open_ = is_live_only_ = false;
    if (count_ == 0) return;
    route(topic_, std::span(messages_).first(count_), payload_bytes_, bytes_);
    count_ = payload_bytes_ = bytes_ = 0;
  }

 protected:
  explicit BatchBuffer(std::size_t max_payload) : max_payload_(max_payload) {}
  ~BatchBuffer() = default;

  // Estimates the bytes that the message takes when it is sent to a subscriber.
  static std::size_t wire_size(std::string_view topic, const core::Message& message) {
    return kFramingBytes + topic.size() + message.payload.size() + message.headers.size() +
           message.reply.size();
  }

  // `bytes` is the wire_size() of all the messages.
  virtual void route(std::string_view topic, std::span<core::Message> messages,
                     std::size_t payload_bytes, std::size_t bytes) = 0;

  // The batch is routed when it reaches `byte_limit`. `is_live_only` means that no queue or
  // history stores its topic.
  void open(std::string_view topic, std::size_t byte_limit, bool is_live_only) {
    topic_ = topic;
    byte_limit_ = byte_limit;
    is_open_ = true;
    is_live_only_ = is_live_only;
  }

  // The copy has no options, which need not outlive this call.
  void add(const core::Message& message) {
    // Copied field by field. The caller has just written the fields one by one, and loading the
    // whole struct at once would stall the processor until those writes are finished.
    core::Message& added = messages_[count_++];
    added.payload = {message.payload.data(), message.payload.size()};
    added.headers = {message.headers.data(), message.headers.size()};
    added.reply = {message.reply.data(), message.reply.size()};
    added.known_plain = message.known_plain;
    payload_bytes_ += message.payload.size();
    bytes_ += wire_size(topic_, message);
    if (bytes_ >= byte_limit_ || count_ == kMaxMessages) flush();
  }

 private:
  static constexpr std::size_t kFramingBytes = 12;
  static constexpr std::size_t kMaxMessages = 1024;  // Keeps a batch in the processor's cache.

  const std::size_t max_payload_;
  bool is_open_ = false;
  bool is_live_only_ = false;
  std::string_view topic_;
  std::size_t count_ = 0;
  std::size_t payload_bytes_ = 0;
  std::size_t bytes_ = 0;
  std::size_t byte_limit_ = 0;
  std::array<core::Message, kMaxMessages> messages_;
};

}  // namespace holler::session
