#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "broker/protocols/line/codec/command.h"
#include "broker/protocols/line/codec/reader.h"
#include "broker/protocols/line/reply_writer.h"
#include "broker/session/sinks.h"

namespace holler::line {

// Runs a session's PUBLISH, REQUEST, SUBSCRIBE, UNSUBSCRIBE and chat, and writes the messages and
// replies that it receives. Chat goes to "the room", a topic that each new session subscribes to.
class TopicCommands final : public session::MessageSink, public session::ReplySink {
 public:
  explicit TopicCommands(ReplyWriter& replies) : replies_(replies) {}

  // Runs a command that has a payload. `line` is the one that it was parsed from.
  core::Refusal publish(const Command& command, const Reader::Event& line,
                        session::PublishBatch& batch);
  core::Refusal subscribe(const Command& command);
  core::Refusal unsubscribe(std::string_view pattern);

  // Subscribes to the room if the client has the right, and has not left it.
  void join_room();
  void leave_room();

  // Someone who only chats should see only chat, and so is not warned.
  void note_command(const Command& command) { only_chats_ = only_chats_ && is_for_chat(command); }
  // Warns only once.
  void warn_if_draining();

  bool is_awaiting_reply() const { return is_awaiting_reply_; }
  void interrupt_request();

 private:
  std::size_t on_messages(core::Delivery& delivery, core::Tag tag) override;
  void on_gap(const session::Gap& gap) override;
  void on_revoked(std::string_view pattern, core::Tag tag) override;
  std::size_t on_reply(std::uint64_t request, const core::Message& reply) override;
  void on_request_failed(std::uint64_t request, const core::Error& error) override;

  // Writes "+OK published to TOPIC", now or once it is stored, unless `topic` is empty. Returns a
  // refusal that is known already; a later one from storage is written when it comes.
  core::Refusal answer_publish(session::PublishResult result, std::string_view topic,
                               bool tells_outcome);
  static bool is_for_chat(const Command& command);
  session::SessionContext& context() const { return replies_.context(); }

  ReplyWriter& replies_;
  std::uint32_t last_request_ = 0;
  bool is_in_room_ = true;
  bool is_awaiting_reply_ = false;
  bool only_chats_ = true;
  bool is_warned_ = false;
};

}  // namespace holler::line
