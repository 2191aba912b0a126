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
// A session that has taken a nick is a person, who sees names and can move to another room.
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

  // It stays one even if it loses its nick, so that its next sentence goes where the last went.
  void become_person();
  bool is_person() const { return is_person_; }
  // MODE names: the chat comes as MESSAGE lines, for a program to read.
  void set_names_mode() { is_in_names_mode_ = true; }
  bool is_in_names_mode() const { return is_in_names_mode_; }
  // The topic that plain lines go to. Empty if it is in no room.
  std::string_view current_room() const;
  // For a person who has just subscribed to `room`, or with an empty one, who wants to be in none.
  void move_to_room(std::string_view room);
  // Publishes to the current room.
  core::Refusal say(const core::Message& message);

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
  void note_subscribed(std::string_view pattern);
  void note_unsubscribed(std::string_view pattern);
  core::Error not_in_room() const;
  std::size_t write(core::Delivery& delivery, core::Encoder encoder);
  std::size_t write_with_names(core::Delivery& delivery, core::Encoder usual);
  std::size_t write_movements(const core::Batch& batch);
  static bool is_for_chat(const Command& command);
  session::SessionContext& context() const { return replies_.context(); }

  ReplyWriter& replies_;
  std::uint32_t last_request_ = 0;
  bool is_in_room_ : 1 = true;  // The first room.
  bool is_awaiting_reply_ : 1 = false;
  bool only_chats_ : 1 = true;
  bool is_warned_ : 1 = false;
  bool is_person_ : 1 = false;
  bool is_in_names_mode_ : 1 = false;
};

}  // namespace holler::line
