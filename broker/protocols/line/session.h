#pragma once

#include <cstddef>
#include <string_view>

#include "broker/protocols/line/codec/command.h"
#include "broker/protocols/line/codec/length_checker.h"
#include "broker/protocols/line/codec/protocol_sniffer.h"
#include "broker/protocols/line/codec/reader.h"
#include "broker/protocols/line/reply_writer.h"
#include "broker/protocols/line/topic_commands.h"
#include "broker/session/context.h"
#include "broker/session/session.h"

namespace holler::line {

// One connection of the line protocol. It splits the input into commands, runs those that concern
// the connection itself, and passes on the rest. It owns the other classes of this folder, and all
// run on the connection's thread. Over a WebSocket, lines are UTF-8 and telnet is not interpreted.
// NOLINTNEXTLINE(misc-multiple-inheritance): JobSink is an interface, with one default.
class Session final : public session::Session, private session::JobSink {
 public:
  explicit Session(session::SessionContext& context);

 private:
  std::size_t on_input(std::string_view input) override;
  void on_end_of_input() override;
  void write_final_error(const core::Error& error) override;
  session::Sinks sinks() override { return {&topics_, &topics_, this}; }
  // Replies are still queued only if the client is being cut off. They are dropped so that the
  // final error does not wait behind them.
  void on_closing(bool /*discard_backlog*/) override { replies_.discard_queued(); }
  void on_closed() override { reader_.release(/*all=*/true); }
  void on_login(const core::Refusal& refusal) override;
  void on_rights_changed() override { topics_.join_room(); }
  void on_draining() override { topics_.warn_if_draining(); }
  std::size_t on_job(const engine::JobDelivery& job) override;
  void on_consumer_ended(const engine::ConsumerEnded& ended) override;

  Reader::Event read_event(std::string_view& input);
  void handle_event(Reader::Event event, std::string_view& input, session::PublishBatch& batch);
  // Whether the line is to be parsed. If not, it has been refused.
  bool check_line(Reader::Event& line);
  core::Refusal check_telnet_encoding(const Command& command);
  void run_line(const Reader::Event& line, std::string_view& input, session::PublishBatch& batch);
  void publish_plain_lines(std::string_view prefix, std::string_view& input,
                           session::PublishBatch& batch);
  void refuse_protocol(std::string_view name);

  core::Refusal run(const Command& command);
  core::Refusal authenticate(std::string_view words);
  core::Refusal choose_namespace(std::string_view name);
  core::Refusal set_mode(std::string_view words);
  void quit();
  std::size_t max_payload() const { return context().broker().limits.max_payload; }
  session::SessionContext& context() const { return replies_.context(); }

  Reader reader_;
  LengthChecker length_checker_;
  [[no_unique_address]] ReplyWriter replies_;  // The sniffer fits in its padding.
  ProtocolSniffer sniffer_;
  TopicCommands topics_{replies_};
};

}  // namespace holler::line
