#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/net/connection.h"
#include "broker/pubsub/endpoint.h"
#include "broker/server/cluster/client_switchover.h"
#include "broker/server/connections/client_admin.h"
#include "broker/server/connections/client_chat.h"
#include "broker/server/connections/client_services.h"
#include "broker/server/connections/client_storage.h"
#include "broker/session/context.h"
#include "broker/session/protocol.h"

namespace holler::server {

// One connection, in any protocol. It owns the protocol's session, feeds it input, and is the
// context that the session acts through. ClientTable owns it, on its shard's thread, and destroys
// it only between loop iterations.
//
// An idle connection must stay small, so what only some need is allocated on first use.
// NOLINTNEXTLINE(misc-multiple-inheritance): as members, its parts would need pointers back to it.
class Client final : private net::Connection::Handler,
                     public session::SessionContext,
                     public pubsub::Endpoint {
 public:
  // The state of flow control, which only a client that sends or receives much needs.
  struct FlowState {
    std::size_t withheld_output = 0;
    std::uint32_t session_memory = 0;
    std::uint32_t pause_count = 0;
    std::uint32_t bytes_published_while_paused = 0;
    bool is_paused_for_memory = false;  // Set by MemoryThrottle.
    BackPressure::ClientState back_pressure;
    InputLimiter::ClientState input;
  };

  // `protocol` is one of the broker's. The client has no rights until the Authenticator admits it.
  Client(ClientServices& services, core::ClientId id, net::Stream stream,
         std::string certified_name, const session::Protocol& protocol);
  ~Client() override;

  const session::Protocol& protocol() const { return services_.broker.protocols[protocol_index_]; }
  session::Session& protocol_session() { return *session_; }
  session::ConnectionInfo describe() const;
  // Who it is, and the namespace if there is one, for the log of administrative acts.
  std::string actor(const core::Namespace* where) const;
  const FlowState& flow_state() const;
  FlowState& mutable_flow_state();

  // The connection.
  using Transport::close;
  using Transport::connection;
  using Transport::is_open;
  using Transport::mutable_connection;
  void close_with(const core::Refusal& final_error) override;
  void cut_off(const core::Error& error) override;
  bool is_cut_off() const { return is_cut_off_; }
  void mark_close_orderly() override;
  // Closes with this error within a deadline. Unlike cut_off(), it logs nothing, because anyone
  // could fill the log that way.
  void reject(const core::Error& error);

  // Its login.
  const auth::Account* account() const override {
    return static_cast<const auth::Account*>(user());
  }
  void set_account(const auth::Account* account) {
    set_user(account);
    has_denials_ = account != nullptr && !account->rights.deny.empty();
  }
  // The namespace that it has named ahead of its login, or empty.
  std::string_view wanted_namespace() const;
  void set_wanted_namespace(std::string_view name);
  bool sees_whole_broker() const override;
  std::string_view certified_name() const override;
  Authenticator::ClientState& login_state() { return login_state_; }
  ConnectionLimit::Slot& connection_slot() { return connection_slot_; }
  // Ends what its account no longer allows, and tells the session.
  void apply_rights();

  // Its input.
  using FlowControl::spend;
  // Makes the session stop handling input in this round.
  void exhaust_budget() { set_budget(0); }
  void resume_later() override;
  // Hands the session its unused input. resume_later() schedules this.
  void offer_input();
  // Several parts may pause a client at once, and each pause() needs its resume().
  void pause();
  void resume();
  bool is_paused() const override { return flow_state().pause_count > 0; }
  bool is_input_suspended() const override;

  // Its output.
  std::size_t backlog() const { return connection().backlog() + withheld_output(); }
  // The backlog without its largest delivery, so that no single message can trip the limit.
  std::size_t backlog_without_largest() const { return excess_over(backlog(), largest_delivery_); }
  // Beyond it, its publishers are paused.
  std::size_t max_backlog() const;
  // The part of the backlog that came from storage.
  std::size_t stored_output() const;
  // Applies back-pressure to `cause` if the backlog is over its limit.
  void check_backlog(core::ClientId cause);
  // The session withholds output until the client opens its receive window.
  bool waits_for_window() const;
  // The window may be closed only because the broker has not read the input that opens it.
  bool has_unread_window_updates() const;
  // Tells the client that messages from other brokers have been lost.
  void report_remote_gap();

  // Its move to or from another broker.
  ClientSwitchover& switchover() override;
  // While this is on, switchover() decides which live messages it gets.
  void set_is_moving(bool is_moving) { is_moving_ = is_moving; }
  bool is_replaying() const;
  bool owes_remote_gap() const { return owes_remote_gap_notice_; }
  void send_gap(std::string_view pattern, core::Tag tag) {
    message_sink_->on_gap({session::GapCause::kOtherBroker, pattern, tag});
  }

 private:
  // What only some clients need.
  struct OnDemandState {
    std::string name;
    std::string certified_name;
    std::string wanted_namespace;
    std::unique_ptr<ClientStorage> storage;
    std::optional<ClientAdmin> admin;
    std::unique_ptr<ClientChat> chat;
    std::unique_ptr<ClientSwitchover> switchover;
    // For hand_over().
    const session::Protocol* next_protocol = nullptr;
    std::unique_ptr<net::Framing> next_framing;
  };

  // net::Connection::Handler
  std::size_t on_input(std::string_view bytes) override;
  void on_input_end() override;
  void on_written() override;
  void on_closed() override;
  void on_handed_over(net::Stream stream) override;
  bool has_room_for_input() const override;

  // session::SessionContext
  std::optional<core::Duration> drain_time_left() const override;
  session::Storage& storage() override;
  session::Admin& admin() override;
  session::Chat& chat() override;
  net::Loop& loop() override { return services_.shard.loop; }
  void send(std::string_view bytes) override;
  bool is_closing() const override;
  void hand_over(std::string_view websocket_path, std::unique_ptr<net::Framing> framing) override;
  core::Refusal set_name(std::string_view name) override;
  void set_peer(const net::Address& address) override;
  void log_refusal(std::string_view reason) override;
  void set_unfinished_input(std::size_t bytes, bool is_new) override;
  void set_withheld_output(std::size_t bytes) override;
  std::size_t withheld_output() const override { return flow_state().withheld_output; }
  core::Refusal set_session_memory(std::size_t bytes) override;
  std::size_t room_to_read_ahead() const override { return services_.memory.room_to_read_ahead(); }
  void log_in(std::string_view user, std::string_view password) override;
  core::Refusal log_in_by_certificate(std::string_view user) override;
  void log_out() override;
  std::optional<core::Duration> token_time_left() const override {
    return services_.authenticator.token_time_left(*this);
  }
  core::Refusal renew_token(std::string_view token) override;
  core::Refusal choose_namespace(std::string_view name) override {
    return enter_namespace(name, /*only_watches=*/false);
  }
  core::Refusal look_into_namespace(std::string_view name) override {
    return enter_namespace(name, /*only_watches=*/true);
  }
  const core::Namespace& current_namespace() const override { return routes().shared; }
  std::vector<const core::Namespace*> namespaces() const override;
  bool has_users() const override { return services_.authenticator.users().has_users(); }
  bool is_required() const override { return services_.authenticator.users().find("") == nullptr; }
  core::Refusal connection_limit_refusal() override;

  // pubsub::Endpoint
  std::string_view own_name() const override {
    return on_demand_ ? std::string_view(on_demand_->name) : "";
  }
  bool has_room_for_presence() const override {
    return services_.memory.has_room_for_remote(backlog_without_largest()) &&
           !services_.memory.is_backlog_full();
  }
  session::Sinks sinks() override { return session_->sinks(); }
  void deliver(core::Delivery& delivery, core::Tag tag) override;
  void deliver_replies(std::uint64_t request, std::span<const core::Message> replies,
                       core::ClientId publisher) override;
  bool accepts_remote() override;
  void on_published(const Cost& cost) override;
  void spend_work(std::size_t work) override { spend(work); }
  void on_subscribed() override;
  void on_unsubscribing(std::string_view pattern, core::Tag tag) override;
  void on_delivered(std::size_t size) override;
  bool can_answer_itself() const override { return is_paced_by_credit(); }

  const core::Limits& limits() const { return services_.broker.info.limits; }
  bool is_paced_by_credit() const { return protocol().pacing == session::Pacing::kByCredit; }
  OnDemandState& on_demand();
  // Null if it has not used storage.
  ClientStorage* storage_if_created() const {
    return on_demand_ ? on_demand_->storage.get() : nullptr;
  }
  core::Refusal enter_namespace(std::string_view name, bool only_watches);
  bool can_handle_input() const;
  bool must_log_in() const { return user() == nullptr && !protocol().logs_in_each_request; }
  std::size_t handle_input_before_login(std::string_view bytes);
  void tell_storage_of_pause();
  bool must_skip_delivery();
  void send_remote_gap();
  void release_resources();

  // The members are ordered so that there is no padding between them.
  std::uint16_t input_before_login_ = 0;
  // The low bits of the round that its work budget is for. If they wrap around to the same value,
  // the client only keeps its old budget for one more round.
  std::uint8_t budget_round_ = 0;
  const std::uint8_t protocol_index_;
  Authenticator::ClientState login_state_;
  bool owes_gap_notice_ : 1 = false;         // It is lossy, and has yet to be told of a gap.
  bool owes_remote_gap_notice_ : 1 = false;  // The same for messages from other brokers.
  bool is_resume_scheduled_ : 1 = false;
  bool is_cut_off_ : 1 = false;
  bool is_session_closed_ : 1 = false;
  bool is_moving_ : 1 = false;
  bool has_denials_ : 1 = false;        // Spares each delivery a look at the account.
  std::uint32_t largest_delivery_ = 0;  // Since the backlog was last empty.
  const std::uint32_t connected_at_;    // In seconds of the broker's uptime.
  ClientServices& services_;
  ConnectionLimit::Slot connection_slot_;
  std::unique_ptr<FlowState> flow_state_;
  std::unique_ptr<OnDemandState> on_demand_;
  std::unique_ptr<session::Session> session_;
  session::MessageSink* message_sink_ = nullptr;
};

}  // namespace holler::server
