#include "broker/server/connections/client.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "broker/core/chat/topics.h"
#include "broker/core/text/text.h"
#include "broker/server/connections/client_table.h"

namespace holler::server {
namespace {

constexpr std::size_t kMaxBytesWhilePaused = 4 * core::kMiB;
constexpr std::size_t kMaxInputBeforeLogin = 8 * core::kKiB;
constexpr std::size_t kMaxUnreadAnswers = 32 * core::kKiB;
constexpr std::size_t kMinBacklogShare = 64 * core::kKiB;
constexpr core::Duration kCloseDeadline = std::chrono::seconds(3);
constexpr Client::FlowState kIdleFlowState;

}  // namespace

Client::Client(ClientServices& services, core::ClientId id, net::Stream stream,
               std::string certified_name, const session::Protocol& protocol)
    : SessionContext(services.broker.info, *this, services.router, services.shard.loop,
                     std::move(stream), *this),
      Endpoint(services.router, id),
      protocol_index_(static_cast<std::uint8_t>(&protocol - services.broker.protocols.data())),
      connected_at_(static_cast<std::uint32_t>(services.broker.uptime().count())),
      services_(services) {
  budget_round_ = static_cast<std::uint8_t>(services.shard.round - 1);
  if (!certified_name.empty()) on_demand().certified_name = std::move(certified_name);
  session_ = protocol.make_session(*this);
  message_sink_ = session_->sinks().messages;
}

Client::~Client() {
  if (!is_session_closed_) session_->on_closed();
}

const Client::FlowState& Client::flow_state() const {
  return flow_state_ ? *flow_state_ : kIdleFlowState;
}

Client::FlowState& Client::mutable_flow_state() {
  if (!flow_state_) flow_state_ = std::make_unique<FlowState>();
  return *flow_state_;
}

Client::OnDemandState& Client::on_demand() {
  if (!on_demand_) on_demand_ = std::make_unique<OnDemandState>();
  return *on_demand_;
}

std::optional<core::Duration> Client::drain_time_left() const {
  const auto& end = services_.shard.drain_ends;
  if (!end) return std::nullopt;
  return std::max(std::chrono::ceil<core::Duration>(*end - std::chrono::steady_clock::now()),
                  core::Duration::zero());
}

session::Storage& Client::storage() {
  if (storage_if_created() == nullptr) {
    on_demand().storage =
        std::make_unique<ClientStorage>(*this, services_.shard, services_.storage);
  }
  return *on_demand_->storage;
}

session::Admin& Client::admin() {
  router().flush();
  std::optional<ClientAdmin>& admin = on_demand().admin;
  return admin ? *admin : admin.emplace(*this, services_);
}

session::Chat& Client::chat() {
  std::unique_ptr<ClientChat>& chat = on_demand().chat;
  if (!chat) chat = std::make_unique<ClientChat>(*this, services_);
  return *chat;
}

ClientSwitchover& Client::switchover() {
  std::unique_ptr<ClientSwitchover>& switchover = on_demand().switchover;
  if (!switchover) {
    switchover = std::make_unique<ClientSwitchover>(*this, services_.cluster.switchovers());
  }
  return *switchover;
}

bool Client::is_replaying() const {
  ClientStorage* storage = storage_if_created();
  return storage != nullptr && !storage->replays().empty();
}

session::ConnectionInfo Client::describe() const {
  const bool is_websocket = connection().framing() != nullptr && protocol().websocket;
  return {.id = id(),
          .name = on_demand_ ? on_demand_->name : "",
          .user = user() == nullptr ? "" : user()->name,
          .protocol =
              std::string(is_websocket ? protocol().websocket->connection_type : protocol().name),
          .address = connection().peer(),
          .admitted = user() != nullptr,
          .age = services_.broker.uptime() - std::chrono::seconds(connected_at_),
          .subscriptions = subscription_count(),
          .backlog = backlog(),
          .publishers_waiting = services_.back_pressure.publishers_paused_by(id()),
          .paused = is_paused()};
}

std::string Client::actor(const core::Namespace* where) const {
  const bool has_name = user() != nullptr && !user()->name.empty();
  return fmt::format(
      "admin: {} at {}{}",
      has_name ? "the user " + core::quote(user()->name) : "an anonymous client",
      connection().peer(),
      where == nullptr ? "" : ", in the namespace " + core::quote(where->name) + ",");
}

core::Refusal Client::set_name(std::string_view name) {
  if (name.size() > core::kMaxNameSize || !core::is_printable(name)) {
    return core::Error{core::ErrorCode::kSyntax,
                       "a client's name is up to 255 bytes of printable UTF-8"};
  }
  if (on_demand_ || !name.empty()) on_demand().name = name;
  return std::nullopt;
}

void Client::set_peer(const net::Address& address) {
  mutable_connection().set_proxied_for(address);
  services_.authenticator.on_address_changed(*this);
}

void Client::log_refusal(std::string_view reason) {
  services_.refusal_log.write(fmt::format("refused {}: {}", connection().peer(), reason));
}

// Login

std::string_view Client::certified_name() const {
  return on_demand_ ? std::string_view(on_demand_->certified_name) : "";
}

void Client::log_in(std::string_view user, std::string_view password) {
  router().flush();
  services_.authenticator.log_in(*this, user, password);
}

core::Refusal Client::log_in_by_certificate(std::string_view user) {
  router().flush();
  return services_.authenticator.log_in_by_certificate(*this, user);
}

void Client::log_out() {
  router().flush();
  services_.authenticator.log_out(*this);
}

bool Client::sees_whole_broker() const {
  return ns() == core::kRootNamespace && user() != nullptr &&
         user()->belongs_to_all(*services_.broker.namespaces);
}

core::Refusal Client::renew_token(std::string_view token) {
  router().flush();
  return services_.authenticator.renew_token(*this, token);
}

std::string_view Client::wanted_namespace() const {
  return on_demand_ ? std::string_view(on_demand_->wanted_namespace) : "";
}

void Client::set_wanted_namespace(std::string_view name) {
  if (name != wanted_namespace()) on_demand().wanted_namespace = name;
}

core::Refusal Client::enter_namespace(std::string_view name, bool only_watches) {
  router().flush();
  if (user() == nullptr) {
    core::Refusal refusal = name.empty() ? std::nullopt : core::check_namespace_name(name);
    if (!refusal) set_wanted_namespace(name);
    return refusal;
  }
  // An HTTP client asks this with each request.
  const std::string_view meant = name.empty() ? user()->namespaces.front() : name;
  if (login_state_.has_place && meant == current_namespace().name) return std::nullopt;
  const core::NamespaceIndex before = ns();
  core::Namespace* wanted = nullptr;
  if (auto refusal = services_.namespace_admission.find(*user(), name, wanted)) return refusal;
  if (auto refusal = NamespaceAdmission::place(*this, *wanted, only_watches)) return refusal;
  if (ns() != before) apply_rights();
  return std::nullopt;
}

std::vector<const core::Namespace*> Client::namespaces() const {
  if (user() == nullptr) return {};
  return services_.namespace_admission.list(*user());
}

core::Refusal Client::connection_limit_refusal() {
  if (!login_state_.was_refused_as_full || user() != nullptr) return std::nullopt;
  return services_.authenticator.refuse_as_full();
}

void Client::apply_rights() {
  revoke_forbidden_subscriptions();
  if (ClientStorage* storage = storage_if_created()) storage->on_rights_changed();
  session_->on_rights_changed();
}

// Input

bool Client::can_handle_input() const {
  return is_open() && !services_.shard.is_stopping && !is_closing();
}

bool Client::is_input_suspended() const {
  if (login_state_.awaits_password_check || flow_state().input.waits_for_permit) return true;
  // Otherwise a client without a login could fill the memory for backlogs, by asking for the
  // console's files and not reading them.
  if (user() == nullptr && backlog() > kMaxUnreadAnswers) return true;
  // A session whose publishes wait for room in a store is still read, because its input may make
  // room or close it.
  const ClientStorage* storage = storage_if_created();
  if (storage != nullptr && storage->is_busy() && !storage->is_blocked()) return true;
  if (!is_paced_by_credit()) return is_paused();
  // Credit counts bytes on the wire, where a batch has its topic and headers only once, so its
  // messages can take far more memory than the credit. If memory is short then, the publisher is
  // stopped by not reading its input.
  return flow_state().is_paused_for_memory &&
         (flow_state().bytes_published_while_paused >= kMaxBytesWhilePaused ||
          connection().backlog() > kMaxUnreadAnswers);
}

bool Client::has_room_for_input() const {
  return !must_log_in() && (flow_state().input.has_permit || services_.memory.has_room_for_input());
}

std::size_t Client::on_input(std::string_view bytes) {
  // Whatever another shard confirmed before this input was read has been sent here by now.
  services_.channel.read();
  if (login_state_.awaits_password_check && connection().has_input_ended()) {
    services_.authenticator.note_hang_up(*this);
  }
  if (!can_handle_input() || is_input_suspended()) return 0;
  const auto round = static_cast<std::uint8_t>(services_.shard.round);
  if (std::exchange(budget_round_, round) != round) set_budget(router().work_per_round());

  const std::size_t backlog_before = backlog();
  const std::size_t used =
      must_log_in() ? handle_input_before_login(bytes) : session_->on_input(bytes);
  if (used < bytes.size() && !may_continue()) resume_later();
  if (used > 0) check_backlog(id());
  if (used > 0 && flow_state().input.has_partial_record &&
      flow_state().input.unfinished_bytes == 0) {
    mutable_flow_state().input.progressed_at = std::chrono::steady_clock::now();
  }
  // A client that piles up unread answers is paused, like a publisher that fills the backlogs of
  // subscribers.
  if (backlog() > std::max(backlog_before, kMaxUnreadAnswers) && user() != nullptr &&
      !waits_for_window() && services_.memory.is_backlog_full()) {
    services_.throttle.pause(id());
  }
  return used;
}

std::size_t Client::handle_input_before_login(std::string_view bytes) {
  const std::size_t used =
      session_->on_input(bytes.substr(0, kMaxInputBeforeLogin - input_before_login_));
  input_before_login_ = static_cast<std::uint16_t>(input_before_login_ + used);
  if (!must_log_in()) {
    if (used < bytes.size()) resume_later();
  } else if (input_before_login_ == kMaxInputBeforeLogin && !login_state_.awaits_password_check) {
    reject({core::ErrorCode::kDenied,
            "log in within the first " + core::format_size(kMaxInputBeforeLogin)});
  }
  return used;
}

void Client::on_input_end() {
  services_.channel.read();
  if (can_handle_input() && !login_state_.awaits_password_check) session_->on_end_of_input();
}

void Client::resume_later() {
  if (!is_resume_scheduled_) services_.clients.resume_next_round(id());
  is_resume_scheduled_ = true;
}

void Client::offer_input() {
  is_resume_scheduled_ = false;
  mutable_connection().offer_input();
}

void Client::set_unfinished_input(std::size_t bytes, bool is_new) {
  services_.input_limiter.set_unfinished(*this, is_open() ? bytes : 0, is_new);
}

core::Refusal Client::set_session_memory(std::size_t bytes) {
  if (!is_open()) bytes = 0;
  const std::size_t before = flow_state().session_memory;
  if (bytes == before) return std::nullopt;
  if (bytes > before) {
    if (auto refusal = services_.memory.check_room_for_subscription()) return refusal;
  }
  services_.memory.resize_session_memory(before, bytes);
  mutable_flow_state().session_memory = static_cast<std::uint32_t>(bytes);
  return std::nullopt;
}

void Client::on_published(const Cost& cost) {
  spend(cost.work);
  if (cost.has_receivers && (services_.memory.is_backlog_full() || services_.channel.is_full())) {
    services_.throttle.pause(id());
  }
  if (!is_paused()) return;
  std::uint32_t& published = mutable_flow_state().bytes_published_while_paused;
  published = static_cast<std::uint32_t>(std::min(published + cost.bytes, kMaxBytesWhilePaused));
  if (is_input_suspended()) exhaust_budget();
}

void Client::on_subscribed() {
  if (services_.channel.is_full()) services_.throttle.pause(id());
}

void Client::on_unsubscribing(std::string_view pattern, core::Tag tag) {
  // The subscription goes on at another broker, which does not know of this gap.
  if (is_moving_ && owes_remote_gap_notice_) send_gap(pattern, tag);
  if (ClientStorage* storage = storage_if_created()) storage->replays().stop(pattern, tag);
}

void Client::pause() {
  if (mutable_flow_state().pause_count++ == 0) {
    services_.shard.stats.paused_publishers.add();
    session_->on_paused();
    if (!is_paced_by_credit()) {
      exhaust_budget();
      mutable_connection().set_paused(true);
    }
  }
  tell_storage_of_pause();
}

void Client::resume() {
  resume_later();
  const bool is_last = --mutable_flow_state().pause_count == 0;
  tell_storage_of_pause();
  if (!is_last) return;
  mutable_flow_state().bytes_published_while_paused = 0;
  services_.shard.stats.paused_publishers.subtract();
  mutable_connection().set_paused(false);
  session_->on_resumed();
}

void Client::tell_storage_of_pause() {
  if (ClientStorage* storage = storage_if_created()) {
    storage->set_paused(is_paced_by_credit() ? flow_state().input.waits_for_permit : is_paused());
  }
}

// Output

std::size_t Client::stored_output() const {
  return storage_if_created() != nullptr ? storage_if_created()->output_memory() : 0;
}

void Client::set_withheld_output(std::size_t bytes) {
  if (bytes != withheld_output()) mutable_flow_state().withheld_output = bytes;
}

bool Client::waits_for_window() const { return withheld_output() > 0 && is_paced_by_credit(); }

bool Client::has_unread_window_updates() const {
  if (!waits_for_window() || connection().backlog() > 0) return false;
  const ClientStorage* storage = storage_if_created();
  return flow_state().input.waits_for_permit ||
         (connection().held_input_memory() > 0 && storage != nullptr && storage->has_unanswered() &&
          services_.storage.is_stalled());
}

void Client::send(std::string_view bytes) {
  router().flush();
  spend(8 * bytes.size());
  if (waits_for_window() && storage_if_created() != nullptr) {
    storage_if_created()->on_output_inserted(bytes.size());
  }
  mutable_connection().send(bytes);
  if (backlog() > kMaxUnreadAnswers && (user() == nullptr || services_.memory.is_backlog_full())) {
    exhaust_budget();
  }
}

void Client::deliver(core::Delivery& delivery, core::Tag tag) {
  const core::Batch& batch = delivery.batch();
  if (!is_open() || is_echo(batch)) return;
  if (has_denials_ && rights().denies(batch.topic)) return;
  if (is_moving_ && !switchover().admits(batch)) return;
  ClientStorage* storage = batch.messages.front().seq != 0 ? storage_if_created() : nullptr;
  if (storage != nullptr && storage->replays().will_deliver(batch.topic, tag)) return;
  if (is_lossy() && must_skip_delivery()) return;

  on_delivered(message_sink_->on_messages(delivery, tag));
  ++delivery.receivers;
  if (is_lossy()) return;
  if (batch.publisher_was_paused) {
    services_.back_pressure.on_delivery_after_pause(*this, batch.publisher);
  }
  check_backlog(batch.publisher);
}

// Once a lossy client has skipped a message, it gets no more until it has been told of the gap.
bool Client::must_skip_delivery() {
  owes_gap_notice_ |= !services_.memory.has_room_for_lossy(backlog());
  if (!owes_gap_notice_) return false;
  if (backlog() == 0) on_written();
  return true;
}

// Once the client has skipped a message from another broker, it gets no more of those until it has
// been told of the gap.
bool Client::accepts_remote() {
  owes_remote_gap_notice_ |=
      !is_lossy() && !services_.memory.has_room_for_remote(backlog_without_largest());
  if (!owes_remote_gap_notice_) return true;
  // Monitor it, so that it is cut off and its memory is freed if it has stopped reading.
  if (!is_lossy() && limits().slow_subscriber == core::SlowSubscriber::kPause) {
    services_.back_pressure.on_congested(*this, pubsub::kRemotePublisher);
  }
  return false;
}

void Client::report_remote_gap() {
  if (subscription_count() == 0) return;
  owes_remote_gap_notice_ = true;
  send_remote_gap();
}

void Client::send_remote_gap() {
  const std::size_t bytes_behind = backlog_without_largest();
  if (bytes_behind > limits().max_backlog || !services_.memory.has_room_for_remote(bytes_behind)) {
    return;
  }
  owes_remote_gap_notice_ = false;
  for (const auto& [pattern, tag] : core::TopicMap::subscriptions_of(*this)) {
    // The roster repairs itself, and tells of each change that it makes.
    if (pattern.starts_with(core::kPeoplePrefix) || pattern.starts_with(core::kPresencePrefix))
      continue;
    if (services_.cluster.gap_affects(pattern)) send_gap(pattern, tag);
  }
}

void Client::deliver_replies(std::uint64_t request, std::span<const core::Message> replies,
                             core::ClientId publisher) {
  Endpoint::deliver_replies(request, replies, publisher);
  check_backlog(publisher);
  if (publisher == pubsub::kRemotePublisher && is_open() &&
      backlog_without_largest() > 2 * limits().max_backlog) {
    cut_off({core::ErrorCode::kSlowConsumer,
             "replies from another broker came faster than they were read; some were lost"});
  }
}

void Client::on_delivered(std::size_t size) {
  largest_delivery_ = std::max(largest_delivery_, static_cast<std::uint32_t>(size));
}

// The connections of a namespace with a cap on its memory share that for their backlogs.
std::size_t Client::max_backlog() const {
  const core::Namespace& own = routes().shared;
  const std::size_t cap = own.max_memory.load(std::memory_order_relaxed);
  if (cap == 0) return limits().max_backlog;
  const std::size_t share = cap / std::max<std::size_t>(own.connections, 1);
  // Jobs and replays fill their window by design, which must not make a reader count as slow.
  const std::size_t window = stored_output() > 0 ? limits().storage_window() : 0;
  return std::min(limits().max_backlog, std::max(share, kMinBacklogShare) + window);
}

void Client::check_backlog(core::ClientId cause) {
  const std::size_t behind = backlog_without_largest();
  // This runs for each delivery, and the first test nearly always decides.
  if (behind > std::min(limits().max_backlog, kMinBacklogShare) && behind > max_backlog()) {
    services_.back_pressure.on_congested(*this, cause);
  }
}

void Client::on_written() {
  if (!is_open() && !is_session_closed_) {
    is_session_closed_ = true;
    session_->on_closed();
  }
  services_.input_limiter.set_partial_record(*this, connection().has_partial_record());
  if (flow_state().is_paused_for_memory && is_paced_by_credit() &&
      connection().held_input_memory() > 0) {
    resume_later();
  }
  if (backlog() == 0) {
    largest_delivery_ = 0;
    if (user() == nullptr && is_open()) resume_later();
    if (owes_gap_notice_) {
      owes_gap_notice_ = false;
      message_sink_->on_gap({session::GapCause::kFellBehind});
      router().presence().start_over(*this);
    }
  }
  if (owes_remote_gap_notice_) send_remote_gap();
  if (flow_state().back_pressure.is_monitored) services_.back_pressure.on_written(*this);
  if (ClientStorage* storage = storage_if_created()) storage->on_written();
}

// Closing

bool Client::is_closing() const {
  return storage_if_created() != nullptr && storage_if_created()->is_closing();
}

void Client::mark_close_orderly() {
  if (ClientStorage* storage = storage_if_created()) storage->mark_leave_orderly();
}

void Client::close_with(const core::Refusal& final_error) {
  router().flush();
  if (!is_open()) return;
  if (ClientStorage* storage = storage_if_created();
      storage != nullptr && storage->has_unanswered()) {
    storage->close_when_answered(final_error);
    exhaust_budget();
    return;
  }
  session_->on_closing(/*discard_backlog=*/false);
  if (final_error) session_->write_final_error(*final_error);
  mutable_connection().close();
  release_resources();
}

void Client::reject(const core::Error& error) {
  close(error);
  mutable_connection().close_within(kCloseDeadline);
}

void Client::cut_off(const core::Error& error) {
  if (is_cut_off_) {
    mutable_connection().abort();
    return;
  }
  is_cut_off_ = true;
  const bool has_name = on_demand_ && !on_demand_->name.empty();
  services_.shard.settings.warn(
      fmt::format("cut off {} at {}: {}: {}", has_name ? core::quote(on_demand_->name) : "a client",
                  connection().peer(), core::name(error.code), error.text));
  if (error.code == core::ErrorCode::kSlowConsumer) services_.shard.stats.slow_consumers.add();
  session_->on_closing(/*discard_backlog=*/true);
  mutable_connection().discard_backlog();
  session_->write_final_error(error);
  mutable_connection().close_within(kCloseDeadline);
  release_resources();
}

// A closing client gets nothing new, so it delays nobody while its backlog drains.
void Client::release_resources() {
  exhaust_budget();
  if (is_moving_) switchover().end();
  leave();
  services_.authenticator.release(*this);
  if (ClientStorage* storage = storage_if_created()) storage->leave();
  set_unfinished_input(0, /*is_new=*/false);
  set_session_memory(0);
  if (flow_state().back_pressure.is_monitored) services_.back_pressure.stop_monitoring(*this);
}

void Client::hand_over(std::string_view websocket_path, std::unique_ptr<net::Framing> framing) {
  router().flush();
  for (const session::Protocol& each : services_.broker.protocols) {
    if (each.websocket && each.websocket->path == websocket_path) on_demand().next_protocol = &each;
  }
  on_demand().next_framing = std::move(framing);
  exhaust_budget();
  mutable_connection().hand_over();
}

void Client::on_handed_over(net::Stream stream) {
  if (services_.shard.is_stopping || is_cut_off_ || on_demand().next_protocol == nullptr) return;
  stream.framing = std::move(on_demand_->next_framing);
  Client& next = services_.clients.add(services_, std::move(stream), *on_demand_->next_protocol);
  services_.authenticator.transfer(*this, next);
}

void Client::on_closed() {
  release_resources();
  services_.input_limiter.set_partial_record(*this, false);
  if (is_paused()) {
    mutable_flow_state().pause_count = 0;
    services_.shard.stats.paused_publishers.subtract();
  }
  services_.clients.destroy_later(id());
}

}  // namespace holler::server
