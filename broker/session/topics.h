#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/error.h"
#include "broker/core/message/message.h"
#include "broker/core/text/units.h"
#include "broker/core/topic/topic_map.h"
#include "broker/session/batch_buffer.h"
#include "broker/session/storage.h"

namespace holler::session {

// With neither field set, the message is accepted.
struct PublishResult {
  core::Refusal refusal;
  BatchEntry stored;  // The topic is stored, and Storage::when_done() gives the outcome.
};

// Publishing, subscribing and requests.
class Topics {
 public:
  // Routes one message now. PublishBatch is faster for several.
  // If a store is full it is refused, or with a `blocking_scope` waits as a publish of that scope.
  PublishResult publish(std::string_view topic, const core::Message& message,
                        engine::ScopeId blocking_scope = 0) {
    PublishResult result = add_to_batch(topic, message, blocking_scope);
    batch_.flush();
    return result;
  }
  // On this broker. Lossy subscribers do not count.
  virtual bool has_subscribers(std::string_view topic) = 0;
  virtual bool has_history(std::string_view topic) = 0;

  // Messages go to the session's MessageSink: one copy for each tag, and one for all untagged
  // subscriptions together.
  virtual core::Refusal subscribe(std::string_view pattern, core::Tag tag = core::kUntagged) = 0;
  virtual core::Refusal unsubscribe(std::string_view pattern, core::Tag tag = core::kUntagged) = 0;
  // The broker's own copy of a pattern, which lasts as long as any subscription to it.
  virtual std::string_view interned_pattern(std::string_view pattern) const = 0;
  // From now on the client slows no publisher and counts as no responder. When it falls behind, it
  // misses messages and gets a gap.
  virtual void make_lossy() = 0;

  // Unless it is refused or cancelled, it ends in one call of the session's ReplySink. The session
  // chooses the number `request`.
  virtual core::Refusal request(std::uint64_t request, std::string_view topic,
                                core::Message message, core::Duration timeout) = 0;
  // Returns a reply topic that takes any number of replies, until it is closed.
  virtual std::string open_inbox(std::uint64_t request) = 0;
  virtual void close_inbox(std::uint64_t request) = 0;
  virtual void cancel_requests() = 0;

 protected:
  explicit Topics(BatchBuffer& batch) : batch_(batch) {}
  ~Topics() = default;

  BatchBuffer& batch() const { return batch_; }
  // Checks the message, and opens a new batch for it if need be.
  virtual PublishResult add_to_batch(std::string_view topic, const core::Message& message,
                                     engine::ScopeId blocking_scope) = 0;

 private:
  friend class PublishBatch;

  BatchBuffer& batch_;
};

// Publishes a run of messages without copying them, so their bytes and topics must outlive it. It
// is a local variable. What it holds is routed when it goes out of scope, and before anything else
// that the session does through its context and that the client could observe.
class PublishBatch {
 public:
  explicit PublishBatch(Topics& topics) : topics_(topics), buffer_(topics.batch_) {}
  PublishBatch(const PublishBatch&) = delete;
  PublishBatch& operator=(const PublishBatch&) = delete;
  ~PublishBatch() { buffer_.flush(); }

  PublishResult append(std::string_view topic, const core::Message& message) {
    const bool is_simple = message.options == nullptr && message.reply.empty();
    if (is_simple && buffer_.is_open_for(topic) && buffer_.try_add(message)) return {};
    return topics_.add_to_batch(topic, message, /*blocking_scope=*/0);
  }
  // Faster, for a message with the topic and reply topic of the last append(), and no options. If
  // it returns false, the message has not been taken and needs append().
  bool try_append_same(const core::Message& message) { return buffer_.try_add(message); }
  // Only for a session that is about to change how it encodes its own deliveries.
  void flush() { buffer_.flush(); }

 private:
  Topics& topics_;
  BatchBuffer& buffer_;
};

}  // namespace holler::session
