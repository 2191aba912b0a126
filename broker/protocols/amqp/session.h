#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker/net/pulse.h"
#include "broker/protocols/amqp/channel.h"
#include "broker/protocols/amqp/frames.h"
#include "broker/protocols/amqp/methods.h"
#include "broker/protocols/amqp/properties.h"
#include "broker/runtime/client.h"

namespace holler::amqp {

// Runs an AMQP connection. Each group of functions below has a file of its own.
//
// On a channel, publishes and acks stream. Any other method runs alone: it waits until storage has
// answered all before it, and what follows waits for its own answer. Meanwhile that channel's
// frames are set aside, and the other channels go on.
class Session final : public runtime::Client {
 public:
  Session(runtime::Shard& shard, net::Stream stream);

 private:
  static constexpr Protocol kProtocol{"amqp"};
  static constexpr std::uint32_t kFrameMax = 128 * core::kKiB;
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
  using Done = std::function<void(const queue::Answer&)>;

  // session.cpp: input and output.
  std::size_t consume(std::string_view input) override;
  void on_end_of_input() override;
  void on_closing(bool discard_backlog) override;
  void write_farewell(const core::Error& error) override;
  void on_held() override;
  void on_released() override;
  void on_blocked(const queue::Blocked& blocked) override;
  void take_frame(std::string_view& input);
  bool takes_frames() const;
  void flush();
  void end(Fault fault);
  void tell_if_blocked();
  void probe();
  void write_heartbeat();
  std::size_t write_with(const auto& append);
  void write(ChannelId channel, const auto& method);
  std::size_t write(ChannelId channel, const auto& method, std::string_view properties,
                    std::string_view body);
  static std::string& scratch();
  static std::string make_name(std::string_view prefix);
  static Fault malformed();

  // An AMQP client has no subscriptions and makes no requests: it consumes queues.
  std::size_t write_delivery(core::Delivery& /*delivery*/, core::Tag /*tag*/) override { return 0; }
  void write_request_failure(std::uint64_t /*request*/, const core::Error& /*error*/) override {}
  void write_revoked(std::string_view /*pattern*/, core::Tag /*tag*/) override {}
  void write_gap(std::string_view /*pattern*/, core::Tag /*tag*/) override {}

  // handshake.cpp: the methods of channel 0.
  void on_login(const core::Refusal& refusal) override;
  void take_protocol_header(std::string_view& input);
  Failure run_on_connection(MethodId id, std::string_view arguments);
  Failure run(const ConnectionStartOk& method);
  Failure run(const ConnectionTuneOk& method);
  Failure run(const ConnectionOpen& method);
  bool has_certified_user() const { return user() != nullptr && !user()->name.empty(); }

  // channels.cpp: their order and their lives.
  void take_on_channel(const Frame& frame);
  bool must_wait(Channel& channel, const Frame& frame);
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
  void await(Channel& channel, queue::Order order, Done done);
  void await_any_answer(Channel& channel, queue::Order order, Done done);
  void fail(Channel& channel, Fault fault);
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
  void await_ok(Channel& channel, queue::Order order, bool no_wait);
  static Failure name_queue(const Channel& channel, std::string_view given, std::string& name);
  static std::uint32_t as_count(std::uint64_t count);

  // publishing.cpp
  static Failure run(Channel& channel, const BasicPublish& method);
  Failure take_header(Channel& channel, std::string_view payload);
  Failure take_body(Channel& channel, std::string_view part);
  Failure make_label(const Channel& channel, std::string_view sent_properties);
  static Failure read_reply_to(const Channel& channel, Properties& properties, std::string& key,
                               Label& label);
  void count_incoming(Incoming& incoming, std::size_t bytes);
  Failure finish_publish(Channel& channel, std::string_view body);
  Failure send_publish(Channel& channel, const Label& label, std::string_view body, bool mandatory);
  Failure publish_to_topic(Channel& channel, const Label& label, std::string_view body,
                           bool mandatory);
  void send_letters();

  // confirms.cpp: what a publisher is told.
  Failure run(Channel& channel, const ConfirmSelect& method);
  void expect_answer(Channel& channel, runtime::Ticket ticket, Done done);
  void conclude(Channel& channel, std::uint64_t first, std::uint64_t last,
                const queue::Answer& answer);
  void accept(Channel& channel, std::uint64_t last);
  void refuse(Channel& channel, std::uint64_t first, std::uint64_t last, const core::Error& error);
  void write_return(Channel& channel, const queue::Envelope& envelope, std::string_view body);
  void write_confirms(Channel& channel);
  void write_due_confirms();

  // consuming.cpp
  std::size_t write_job(const queue::Handout& job) override;
  std::size_t write_reply(std::uint64_t request, const core::Message& reply) override;
  void write_queue_gone(const queue::ConsumerEnded& ended) override;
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
                 queue::Settle::Verdict verdict);
  std::vector<queue::DeliveryId>& settlements_of(queue::Settle::Verdict verdict);
  void send_settlements();
  void limit_unsettled();

  // transactions.cpp
  Failure run(Channel& channel, const TxSelect& method);
  Failure run(Channel& channel, const TxCommit& method);
  Failure run(Channel& channel, const TxRollback& method);
  Failure hold_publish(Channel& channel, std::shared_ptr<const Label> label, std::string_view body);
  Transaction take_transaction(Channel& channel);

  Stage stage_ = Stage::kHeader;
  std::uint8_t header_bytes_ = 0;
  Splitter splitter_;
  std::size_t frame_max_ = 2 * kSmallestFrameMax;
  ChannelId channel_max_ = kChannelMax;
  std::string login_;
  Failure farewell_;
  std::unique_ptr<net::Timer> handshake_deadline_;
  std::unique_ptr<net::Pulse> pulse_;

  // What the client says of itself.
  bool hears_cancel_ = false;
  bool hears_blocked_ = false;
  bool changes_running_prefetch_ = false;

  net::Timer hold_timer_;
  net::Timer probe_timer_;
  bool is_long_held_ = false;
  std::string storage_block_;  // Why, if its messages wait for room.
  bool was_told_blocked_ = false;

  std::unordered_map<ChannelId, Channel> channels_;
  std::set<ChannelId> behind_;  // Those with deferred frames.
  std::size_t deferred_bytes_ = 0;
  std::size_t gets_under_way_ = 0;
  std::uint32_t held_deliveries_ = 0;  // Ever; it may wrap.
  std::size_t incoming_bytes_ = 0;
  bool has_finished_publish_ = false;
  queue::ChannelId last_serial_ = 0;

  // These three gather while input is handled, and leave in flush().
  queue::Send letters_;
  queue::SettleMany settlements_;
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
  connection().send(out);
  if (pulse_) pulse_->spoke();
  const std::size_t size = out.size();
  out.clear();
  if (size > 2 * std::size_t{kFrameMax}) out.shrink_to_fit();
  return size;
}

void Session::write(ChannelId channel, const auto& method) {
  write_with([&](std::string& out) { append_method(out, channel, method); });
}

std::size_t Session::write(ChannelId channel, const auto& method, std::string_view properties,
                           std::string_view body) {
  return write_with([&](std::string& out) {
    append_method(out, channel, method);
    append_content(out, channel, properties, body, frame_max_);
  });
}

}  // namespace holler::amqp
