#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker/net/heartbeat.h"
#include "broker/protocols/amqp/arguments.h"
#include "broker/protocols/amqp/channel.h"
#include "broker/protocols/amqp/frames.h"
#include "broker/protocols/amqp/methods.h"
#include "broker/protocols/amqp/omitted_headers.h"
#include "broker/protocols/amqp/properties.h"
#include "broker/session/context.h"
#include "broker/session/session.h"

namespace holler::amqp {

// Runs an AMQP connection. Each group of functions below has a file of its own.
//
// On a channel, publishes and acks stream. Any other method runs alone: it waits until storage has
// answered all before it, and what follows waits for its own answer. Meanwhile that channel's
// frames are set aside, and the other channels go on.
class Session final : public session::Session,
                      private session::ReplySink,
                      private session::JobSink {
 public:
  explicit Session(session::SessionContext& context);

 private:
  static constexpr std::uint32_t kFrameMax = 128 * core::kKiB;
  static constexpr std::size_t kLargeBody = kFrameMax;
  static constexpr ChannelId kChannelMax = 2047;

  enum class Stage : std::uint8_t {
    kHeader,
    kStartOk,
    kLogin,
    kTuneOk,
    kOpen,
    kRunning,
    kLeaving,  // It gets close-ok once its channels have caught up.
    kEnded,
  };
  using Done = std::function<void(const engine::Answer&)>;

  // session.cpp: input and output.
  std::size_t on_input(std::string_view input) override;
  void on_end_of_input() override;
  session::Sinks sinks() override { return {.replies = this, .jobs = this}; }
  void on_closing(bool discard_backlog) override;
  void write_final_error(const core::Error& error) override;
  void take_frame(std::string_view& input);
  bool takes_frames();
  void begin_to_leave();
  bool has_caught_up() const;
  void flush();
  void end(Fault fault);
  void write_heartbeat();
  std::size_t write_with(const auto& append);
  void write(ChannelId channel, const auto& method);
  std::size_t write(ChannelId channel, const auto& method, std::string_view properties,
                    std::string_view body);
  std::size_t write_large_body(ChannelId channel, std::string_view body);
  static std::string& scratch();
  static std::string make_name(std::string_view prefix);
  static Fault malformed();

  // blocking.cpp: a publisher that has to wait, for subscribers or for room.
  void on_paused() override;
  void on_resumed() override;
  void on_storage_blocked(const engine::Blocked& blocked) override;
  void tell_if_blocked();
  bool is_blocked() const { return !storage_block_.empty(); }
  // It is blocked, and storage holds as much for it as it may.
  bool is_storage_saturated();
  bool may_defer_more();
  void probe();
  void count_unstored(Channel& channel, std::uint64_t count);
  Fault unstored_fault(std::uint64_t count) const;

  // memory.cpp: what the session holds, as the budget sees it.
  void on_closed() override;
  void count_memory(Channel& channel);
  void report_input_memory();
  core::Refusal report_session_memory();
  void limit_unsettled();

  // handshake.cpp: the methods of channel 0.
  void on_login(const core::Refusal& refusal) override;
  void take_protocol_header(std::string_view& input);
  Failure run_on_connection(MethodId id, std::string_view arguments);
  Failure run(const ConnectionStartOk& method);
  Failure run(const ConnectionTuneOk& method);
  Failure run(const ConnectionOpen& method);
  Failure run(const ConnectionUpdateSecret& method);
  std::string_view mechanisms() const;
  bool has_certified_user() const {
    return context_.login().user() != nullptr && !context_.login().user()->name.empty();
  }

  // channels.cpp: their order and their lives.
  void take_on_channel(const Frame& frame);
  bool must_wait(Channel& channel, const Frame& frame);
  bool may_overtake(const Channel& channel, MethodId id) const;
  void catch_up();
  void forget_if_closed(Channel& channel);
  void run(Channel& channel, const Frame& frame);
  Failure run_method(Channel& channel, std::string_view arguments);
  Failure run_while_closed(Channel& channel, const Frame& frame);
  template <class... Methods>
  bool run_one_of(Channel& channel, std::string_view arguments, Failure& failure);
  Failure run(Channel& channel, const ChannelFlow& method);
  Failure run(Channel& channel, const ChannelClose& method);
  // A refusal closes the channel, and `done` is then not called.
  void await(Channel& channel, engine::Order order, Done done);
  void await_any_answer(Channel& channel, engine::Order order, Done done);
  void fail(Channel& channel, Fault fault);
  void fail_in_storage(Channel& channel, Fault fault);
  void continue_ending(Channel& channel);

  // topology.cpp: exchanges, queues and bindings.
  Failure run(Channel& channel, const ExchangeDeclare& method);
  Failure run(Channel& channel, const ExchangeDelete& method);
  Failure run(Channel& channel, const ExchangeBind& method);
  Failure run(Channel& channel, const ExchangeUnbind& method);
  Failure run(Channel& channel, const QueueDeclare& method);
  Failure run(Channel& channel, const QueueBind& method);
  Failure run(Channel& channel, const QueueUnbind& method);
  Failure run(Channel& channel, const QueuePurge& method);
  Failure run(Channel& channel, const QueueDelete& method);
  template <class Ok>
  void await_ok(Channel& channel, engine::Order order, bool no_wait);
  static Failure name_queue(const Channel& channel, std::string_view given, std::string& name);
  static std::uint32_t as_count(std::uint64_t count);

  // publishing.cpp
  static Failure run(Channel& channel, const BasicPublish& method);
  Failure take_header(Channel& channel, std::string_view payload);
  Failure take_body(Channel& channel, std::string_view part);
  Failure make_label(const Channel& channel, std::string_view sent_properties);
  Failure read_reply_to(const Channel& channel, Properties& properties, std::string& key,
                        Label& label) const;
  Failure finish_publish(Channel& channel, std::string_view last_part);
  bool goes_live_at_once(const Channel& channel, const Label& label);
  Failure publish_to_topic(Channel& channel, const Label& label, std::string_view body);
  session::PublishResult publish_live(const Label& label, std::string_view body);
  void add_letter(Channel& channel, const Label& label, std::string body);
  static void fill_letter(engine::Send::Letter& letter, bool mandatory, const Label& label,
                          std::string body);
  void send_letters();

  // confirms.cpp: what a publisher is told.
  Failure run(Channel& channel, const ConfirmSelect& method);
  void expect_answer(Channel& channel, session::CommandId ticket, Done done);
  void conclude(Channel& channel, std::uint64_t first, std::uint64_t last,
                const engine::Answer& answer);
  void accept(Channel& channel, std::uint64_t last);
  void refuse(Channel& channel, std::uint64_t first, std::uint64_t last, const core::Error& error);
  void return_if_unheard(Channel& channel, const engine::PublishFailure& failure);
  void write_confirms(Channel& channel);
  void write_due_confirms();

  // consuming.cpp
  std::size_t on_job(const engine::JobDelivery& job) override;
  std::size_t on_reply(std::uint64_t request, const core::Message& reply) override;
  void on_consumer_ended(const engine::ConsumerEnded& ended) override;
  Failure run(Channel& channel, const BasicQos& method);
  Failure run(Channel& channel, const BasicConsume& method);
  Failure run(Channel& channel, const BasicCancel& method);
  Failure run(Channel& channel, const BasicGet& method);
  Failure run(Channel& channel, const BasicAck& method);
  Failure run(Channel& channel, const BasicNack& method);
  Failure run(Channel& channel, const BasicReject& method);
  Failure run(Channel& channel, const BasicRecover& method);
  Failure run(Channel& channel, const BasicRecoverAsync& method);
  Failure consume_replies(Channel& channel, const BasicConsume& method, const std::string& name);
  core::Tag add_consumer(Channel& channel, const std::string& name, std::string_view queue);
  void remove_consumer(core::Tag tag);
  Failure settle(Channel& channel, std::uint64_t tag, bool multiple,
                 engine::Settle::Verdict verdict);
  std::vector<engine::DeliveryId>& settlements_of(engine::Settle::Verdict verdict);
  void release_settlements(Channel& channel, std::uint64_t answered);
  void send_settlements();

  // transactions.cpp
  Failure run(Channel& channel, const TxSelect& method);
  Failure run(Channel& channel, const TxCommit& method);
  Failure run(Channel& channel, const TxRollback& method);
  Failure hold_publish(Channel& channel, const std::shared_ptr<const Label>& label,
                       std::string body);
  Failure finish_commit(Channel& channel, std::size_t messages, const engine::Answer& answer);

  session::SessionContext& context_;
  Stage stage_ = Stage::kHeader;
  std::uint8_t header_bytes_ = 0;
  Splitter splitter_;
  std::size_t frame_max_ = 2 * kSmallestFrameMax;
  ChannelId channel_max_ = kChannelMax;
  std::string login_;
  Failure farewell_;
  std::unique_ptr<net::Timer> handshake_deadline_;  // Null once the connection is open.
  std::unique_ptr<net::Heartbeat> heartbeat_;

  // What the client says of itself.
  bool hears_cancel_ = false;
  bool hears_blocked_ = false;
  bool changes_running_prefetch_ = false;

  net::Timer hold_timer_;
  net::Timer probe_timer_;
  bool is_long_held_ = false;
  std::string storage_block_;      // Why, if its messages wait for room.
  core::Duration blocked_for_{0};  // Since they last found some.
  bool was_told_blocked_ = false;
  // Messages that were refused during closes since a channel was last opened, and why.
  std::uint64_t unstored_ = 0;
  std::string unstored_reason_;

  std::unordered_map<ChannelId, Channel> channels_;
  std::set<ChannelId> behind_;  // Those with deferred frames.
  std::size_t deferred_bytes_ = 0;
  std::size_t read_ahead_ = 0;  // The part of them that counts as session memory.
  std::size_t gets_under_way_ = 0;
  std::uint32_t held_deliveries_ = 0;  // Ever; it may wrap.
  std::size_t input_bytes_ = 0;
  std::size_t tag_bytes_ = 0;
  bool has_finished_publish_ = false;  // Those of a transaction are finished by its commit.
  engine::ChannelId last_serial_ = 0;

  // These three gather while input is handled, and leave in flush().
  engine::Send letters_;
  engine::SettleMany settlements_;
  std::vector<ChannelId> confirms_due_;
  Channel* sender_ = nullptr;  // Of the letters.
  std::size_t letter_bytes_ = 0;
  std::shared_ptr<const Label> label_;
  net::Timer confirm_timer_;

  std::unordered_map<core::Tag, Consumer> consumers_;
  core::Tag last_consumer_ = core::kUntagged;
};

std::size_t Session::write_with(const auto& append) {
  std::string& out = scratch();
  append(out);
  context_.transport().output().send(out);
  if (heartbeat_) heartbeat_->spoke();
  const std::size_t size = out.size();
  out.clear();
  return size;
}

void Session::write(ChannelId channel, const auto& method) {
  write_with([&](std::string& out) { append_method(out, channel, method); });
}

std::size_t Session::write(ChannelId channel, const auto& method, std::string_view properties,
                           std::string_view body) {
  std::string changed;
  if (may_have_bcc(properties)) properties = changed = without_bcc(properties);
  // Unlike a body, properties cannot be spread over frames.
  if (const std::size_t most = frame_max_ - kHeaderFrameOverhead; properties.size() > most) {
    properties = changed = fit_properties(properties, most);
  }
  if (body.size() < kLargeBody) {
    return write_with([&](std::string& out) {
      append_method(out, channel, method);
      append_content(out, channel, properties, body, frame_max_);
    });
  }
  const std::size_t head_size = write_with([&](std::string& out) {
    append_method(out, channel, method);
    append_content_header(out, channel, properties, body.size());
  });
  return head_size + write_large_body(channel, body);
}

}  // namespace holler::amqp
