#pragma once

#include <fmt/format.h>

#include <list>
#include <string>

#include "broker/core/topic/topic.h"
#include "broker/protocols/line/command.h"
#include "broker/protocols/line/encoder.h"
#include "broker/protocols/line/length_gauge.h"
#include "broker/protocols/line/opening.h"
#include "broker/protocols/line/reader.h"
#include "broker/session/context.h"
#include "broker/session/session.h"

namespace holler::line {

// Runs a connection's lines. What concerns queues and history is in storage_commands.cpp.
class Session final : public session::Session,
                      private session::MessageSink,
                      private session::ReplySink,
                      private session::JobSink {
 public:
  explicit Session(session::SessionContext& context);

 private:
  void on_login(const core::Refusal& refusal) override;
  void on_rights_changed() override;
  void on_revoked(std::string_view pattern, core::Tag tag) override;
  std::size_t on_input(std::string_view input) override;
  void on_end_of_input() override;
  session::Sinks sinks() override { return {.messages = this, .replies = this, .jobs = this}; }
  std::size_t on_messages(core::Delivery& delivery, core::Tag tag) override;
  std::size_t on_reply(std::uint64_t request, const core::Message& message) override;
  void on_request_failed(std::uint64_t request, const core::Error& error) override;
  std::size_t on_job(const engine::JobDelivery& job) override;
  void on_consumer_ended(const engine::ConsumerEnded& consumer) override;
  void on_gap(const session::Gap& gap) override;
  void on_closing(bool discard_backlog) override;
  void on_closed() override { reader_.release(/*all=*/true); }
  void write_final_error(const core::Error& error) override;

  void handle(const Reader::Event& event, std::string_view& input, session::PublishBatch& batch);
  void handle_framed_line(Reader::Event line, std::string_view& input,
                          session::PublishBatch& batch);
  void handle_line(const Reader::Event& line, std::string_view& input,
                   session::PublishBatch& batch);
  void publish_repeats(std::string_view head, std::string_view topic, std::string_view& input,
                       session::PublishBatch& batch);
  void check_unfinished_line(bool is_new);
  void refuse_protocol(std::string_view name);

  core::Refusal run_with_payload(const Command& command, const Reader::Event& line,
                                 session::PublishBatch& batch);
  core::Refusal run(const Command& command);
  void refuse_before_login();
  core::Refusal authenticate(std::string_view words);
  core::Refusal show_statistics();
  core::Refusal set_mode(std::string_view words);
  core::Refusal show_topics(std::string_view filter);
  core::Refusal show_help(std::string_view verb);
  void interrupt_request();
  void quit();

  void confirm(const session::PublishResult& receipt, std::string_view topic);
  core::Refusal run_in_storage(const Command& command);
  core::Refusal settle(const Command& command);
  core::Refusal replay(const Command& command);
  // Later commands wait for the answer, as they may depend on it.
  void await(engine::Order order, session::AnswerCallback on_success);
  session::AnswerCallback awaiting(session::AnswerCallback on_success);
  void show_queues(const engine::Results& results);

  // Replies go out in the order of their commands, so each waits behind any that storage owes.
  void reply(std::string_view lines);
  // `on_success` is a line without its ending, or empty.
  void owe_reply(session::CommandId ticket, std::string on_success);
  void send_answered_replies();
  std::string error_line(const core::Error& error) const;
  void write_error(const core::Error& error);
  template <class... Arguments>
  void write_line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fmt::memory_buffer line;
    fmt::format_to(fmt::appender(line), format, std::forward<Arguments>(arguments)...);
    line.append(ending());
    reply({line.data(), line.size()});
  }
  std::string_view ending() const { return reader_.wants_crlf() ? "\r\n" : "\n"; }
  Charset charset() { return is_framed() ? Charset::kUtf8 : Charset::kBytes; }
  bool is_framed() { return context_.transport().connection().framing() != nullptr; }
  std::size_t max_payload() const { return context_.broker().limits.max_payload; }

  struct OwedReply {
    std::string line;
    bool is_answered = false;
    net::Outbox later_replies;  // Those of the commands between this and the next that is owed.
  };

  session::SessionContext& context_;
  std::list<OwedReply> owed_;
  Reader reader_;
  LengthGauge gauge_;
  Opening opening_;
  std::uint32_t requests_ = 0;
  bool quiet_ = false;
  bool in_room_ = true;
  bool awaiting_reply_ = false;
  bool awaiting_storage_ = false;
};

}  // namespace holler::line
