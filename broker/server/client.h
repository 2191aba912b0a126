#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/error.h"
#include "broker/core/message/delivery.h"
#include "broker/core/topic/topic_map.h"
#include "broker/net/connection.h"
#include "broker/server/connection_limit.h"
#include "broker/server/router.h"
#include "broker/server/settings.h"
#include "broker/server/stats.h"
#include "broker/server/storage_account.h"
#include "broker/server/user_table.h"
#include "broker/session/context.h"
#include "broker/session/histogram.h"
#include "broker/session/protocol.h"

namespace holler::server {

class Shard;
using session::Pacing;

constexpr std::size_t shard_of(core::ClientId id) { return id % kMostShards; }

// Stands for all clients of other brokers, which cannot be made to wait. No client has this id.
constexpr core::ClientId kRemotePublisher = UINT64_MAX / kMostShards * kMostShards;

// A connected client, whatever it speaks: the context of a protocol's session, which it owns.
// Everything runs on the shard's thread, and a client is destroyed only between loop iterations.
class Client final : public core::Subscriber,
                     private net::Connection::Handler,
                     public session::Transport,
                     public session::FlowControl,
                     public session::Login,
                     public session::Topics,
                     public session::Admin,
                     public session::SessionContext {
 public:
  // `protocol` must outlive it.
  Client(Shard& shard, net::Stream stream, const session::Protocol& protocol);
  ~Client() override;

  core::ClientId id() const { return id_; }

  void log_in(std::string_view user, std::string_view password) override;
  std::string_view certified_name() const override { return certified_name_; }
  core::Refusal log_in_by_certificate(std::string_view user) override;
  void log_out() override;
  void set_peer(const net::Address& address) override;
  bool has_users() const override;
  bool is_required() const override;
  core::Refusal connection_limit_refusal() override;

  void make_lossy() override;
  Receipt add_to_batch(std::string_view topic, const core::Message& message,
                       const engine::PublishOptions* options) override {
    return router_.publish(*this, topic, message, options);
  }
  bool has_subscribers(std::string_view topic) override { return router_.has_subscribers(topic); }
  core::Refusal subscribe(std::string_view pattern, core::Tag tag) override;
  core::Refusal unsubscribe(std::string_view pattern, core::Tag tag) override;
  bool is_subscribed(std::string_view pattern) const;
  std::string_view interned_pattern(std::string_view pattern) const override;
  core::Refusal request(std::uint64_t request, std::string_view topic, core::Message message,
                        core::Duration timeout) override;
  std::string open_inbox(std::uint64_t request) override;
  void close_inbox(std::uint64_t request) override;
  void cancel_requests() override;

  StorageAccount& storage() override;
  session::Admin& admin() override {
    router_.flush();
    return *this;
  }
  void mark_close_orderly() override {
    if (storage_) storage_->orderly_ = true;
  }

  core::Refusal set_name(std::string_view name) override;
  session::TopicListing list_topics(std::string_view filter) override;
  session::Statistics statistics() override;
  bool is_healthy() const override;
  bool is_draining() const override;
  std::optional<bool> is_cluster_connected() const override;
  void list_connections(std::function<void(const session::ConnectionListing&)> done) override;
  void kick(core::ClientId victim,
            std::function<void(const core::Refusal&, bool found)> done) override;
  const Settings& settings() const;

  void send(std::string_view bytes) override;
  net::Loop& loop() override;
  void set_withheld_output(std::size_t bytes) override { withheld_ = bytes; }
  std::size_t withheld_output() const override { return withheld_; }
  bool is_paused() const override { return holds_ > 0; }
  bool is_input_suspended() const override;
  void resume_later() override;
  void set_unfinished_input(std::size_t bytes, bool is_new) override;
  std::size_t room_to_read_ahead() const override;
  core::Refusal set_session_memory(std::size_t bytes) override;
  void log_refusal(std::string_view reason) override;
  void hand_over(std::string_view websocket_path, std::unique_ptr<net::Framing> framing) override;
  bool is_closing() const override { return storage_ && storage_->closing_; }
  void cut_off(const core::Error& error) override;

 private:
  friend class ClusterLink;
  friend class ConnectionSetup;
  friend class BackPressure;
  friend class Authenticator;
  friend class LargeInput;
  friend class MemoryGuard;
  friend class Requests;
  friend class Router;
  friend class Shard;
  friend class StorageAccount;
  friend class StorageLink;

  void deliver(core::Delivery& delivery, core::Tag tag) final;
  bool must_go_without();
  bool takes_remote();
  void note_remote_gap();
  void tell_remote_gap();
  void deliver_reply(std::uint64_t request, std::span<const core::Message> replies,
                     core::ClientId publisher);
  std::size_t on_input(std::string_view bytes) final;
  void on_input_end() final;
  void on_written() final;
  void on_closed() final;
  void on_handed_over(net::Stream stream) final;
  bool has_room_for_input() const final;

  std::size_t backlog() const { return connection_.backlog() + withheld_; }
  std::uint64_t bytes_taken() const { return connection_.bytes_taken(); }
  std::size_t stored_output() const { return storage_ ? storage_->output_.memory() : 0; }
  bool waits_for_window() const { return protocol_->pacing == Pacing::kByCredit && withheld_ > 0; }
  // Its window may be closed only because the broker has not read its grants.
  bool is_kept_from_granting() const;
  // The place in the output where the next job would begin.
  std::uint64_t end_of_output() const;
  std::size_t input_memory() const;
  void count_partial_record(bool has_one);
  // Without its largest delivery, so that no one message can trip the limit.
  std::size_t counted_backlog() const;
  void count_delivery(std::size_t size, std::size_t messages, std::size_t payload_bytes);
  void check_backlog(core::ClientId cause);

  void note_published(std::size_t bytes);
  void hold();
  void release();
  void report_pause();
  void close_with(const core::Refusal& farewell) override;
  void turn_away(const core::Error& error);
  void give_way();
  bool takes_input() const;
  bool must_log_in() const { return account_ == nullptr && !protocol_->logs_in_each_request; }
  bool must_read_first() const;
  std::size_t consume_before_login(std::string_view bytes);
  session::ConnectionInfo connection_info() const;
  void leave();

  Shard& shard_;
  Router& router_;
  const session::Protocol* protocol_;
  const core::ClientId id_;
  const Account* account_ = nullptr;
  ConnectionLimit::Slot slot_;
  const std::string certified_name_;
  net::Connection connection_;
  std::string name_;
  std::unique_ptr<StorageAccount> storage_;  // Made on first use.

  std::size_t withheld_ = 0;

  std::chrono::steady_clock::time_point input_advanced_at_;  // It began a message, or got well on.
  std::uint32_t round_ = 0;  // The low bits of the one that work_left_ belongs to.
  std::uint32_t unfinished_bytes_ = 0;
  std::uint32_t session_bytes_ = 0;
  std::uint32_t largest_delivery_ = 0;  // Since the backlog was last empty.
  std::uint32_t holds_ = 0;
  std::uint32_t published_while_held_ = 0;
  std::uint32_t counted_subscriptions_ = 0;  // Toward its user's cap.
  const std::uint32_t connected_at_;         // In seconds of the broker's uptime.

  // In BackPressure's ticks.
  std::uint32_t throttled_until_ = 0;
  std::uint32_t awaits_until_ = 0;
  core::ClientId awaited_publisher_ = 0;

  std::uint16_t input_before_login_ = 0;
  bool logging_in_ : 1 = false;
  bool by_password_ : 1 = false;
  bool is_bystander_ : 1 = false;
  bool has_missed_ : 1 = false;
  bool has_missed_remote_ : 1 = false;
  bool has_freed_buffers_ : 1 = false;
  bool has_partial_record_ : 1 = false;
  bool waits_for_turn_ : 1 = false;  // One of its holds is LargeInput's.
  bool has_turn_ : 1 = false;
  bool found_broker_full_ : 1 = false;
  bool watched_ = false;  // BackPressure has a record of it.
  bool stalled_ = false;  // One of its holds is MemoryGuard's.
  bool resuming_ = false;
  bool cut_off_ = false;
  const session::Protocol* next_protocol_ = nullptr;
  std::unique_ptr<net::Framing> next_framing_;
  std::unique_ptr<session::Session> session_;
  session::Sinks sinks_;
};

}  // namespace holler::server
