#include "broker/server/client.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/server/broker.h"
#include "broker/server/permissions.h"
#include "broker/server/shard.h"

namespace holler::server {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr std::size_t kSubscriptionWork = 8 * core::kKiB;
constexpr std::size_t kInputProgress = 32 * core::kKiB;
constexpr std::size_t kFarBeyondCredit = 4 * core::kMiB;
constexpr std::size_t kMostInputBeforeLogin = 8 * core::kKiB;
constexpr std::size_t kMostUnreadAnswers = 32 * core::kKiB;
// OpenSSL's buffer for one record, and the one that libevent has set aside for its text.
constexpr std::size_t kPartialRecordMemory = 28 * core::kKiB;
constexpr core::Duration kFarewellDeadline = std::chrono::seconds(3);

}  // namespace

Client::Client(Shard& shard, net::Stream stream, const session::Protocol& protocol)
    : Transport(connection_, shard.router()),
      Topics(shard.router()),
      SessionContext(shard.broker().info(), *this, *this, *this, *this),
      shard_(shard),
      router_(shard.router()),
      protocol_(&protocol),
      id_(shard.next_client_id()),
      certified_name_(stream.certified_name),
      connection_(shard.loop(), std::move(stream), *this),
      connected_at_(static_cast<std::uint32_t>(shard.broker().uptime().count())),
      session_(protocol.make_session(*this)),
      sinks_(session_->sinks()) {}

Client::~Client() {
  if (!has_freed_buffers_) session_->on_closed();
}

void Client::log_in(std::string_view user, std::string_view password) {
  router_.flush();
  shard_.authenticator().log_in(*this, user, password);
}

Refusal Client::log_in_by_certificate(std::string_view user) {
  return shard_.authenticator().log_in_by_certificate(*this, user);
}

void Client::log_out() {
  router_.flush();
  shard_.authenticator().log_out(*this);
}

void Client::set_peer(const net::Address& address) {
  connection_.set_proxied_for(address);
  shard_.authenticator().note_new_address(*this);
}

bool Client::has_users() const { return shard_.authenticator().user_table().has_users(); }

bool Client::is_required() const { return shard_.authenticator().user_table().find("") == nullptr; }

Refusal Client::connection_limit_refusal() {
  return found_broker_full_ && account_ == nullptr
             ? Refusal(shard_.authenticator().refuse_as_full())
             : std::nullopt;
}

net::Loop& Client::loop() { return shard_.loop(); }

const Settings& Client::settings() const { return shard_.settings(); }

StorageAccount& Client::storage() {
  if (!storage_) storage_ = std::make_unique<StorageAccount>(*this, shard_);
  return *storage_;
}

bool Client::takes_input() const { return is_open() && !shard_.stopping() && !is_closing(); }

// Credit counts bytes on the wire, where a batch has its topic and headers once. When they expand
// far beyond it and memory is short, only not reading can hold the publisher.
bool Client::is_input_suspended() const {
  if (logging_in_ || waits_for_turn_ || must_read_first()) return true;
  // A blocked session sets its publishes aside, and is read for what may unblock or end it.
  if (storage_ && storage_->is_busy() && !storage_->blocked_) return true;
  if (protocol_->pacing == Pacing::kByReading) return is_paused();
  return stalled_ &&
         (published_while_held_ >= kFarBeyondCredit || connection_.backlog() > kMostUnreadAnswers);
}

// Or strangers could fill the memory for backlogs, by asking for the console's files.
bool Client::must_read_first() const {
  return account_ == nullptr && backlog() > kMostUnreadAnswers;
}

void Client::note_published(std::size_t bytes) {
  if (!is_paused()) return;
  published_while_held_ =
      static_cast<std::uint32_t>(std::min(published_while_held_ + bytes, kFarBeyondCredit));
  if (is_input_suspended()) set_budget(0);
}

std::size_t Client::on_input(std::string_view bytes) {
  // Whatever another shard had confirmed before this input was read is in the mail by now.
  shard_.read_mail();
  if (!takes_input() || is_input_suspended()) return 0;
  const auto round = static_cast<std::uint32_t>(shard_.round());
  if (std::exchange(round_, round) != round) {
    set_budget(router_.work_per_round());
  }
  const std::size_t backlog_before = backlog();
  const std::size_t used = must_log_in() ? consume_before_login(bytes) : session_->on_input(bytes);
  router_.flush();
  if (used < bytes.size() && !may_continue()) resume_later();
  if (used > 0) check_backlog(id_);
  if (used > 0 && has_partial_record_ && unfinished_bytes_ == 0) {
    input_advanced_at_ = std::chrono::steady_clock::now();
  }
  // Its own answers are a backlog that it causes, just as a publisher does.
  if (backlog() > std::max(backlog_before, kMostUnreadAnswers) && is_open() &&
      account_ != nullptr && !waits_for_window() && shard_.memory().is_backlog_full()) {
    shard_.memory().stall(*this);
  }
  return used;
}

std::size_t Client::consume_before_login(std::string_view bytes) {
  const std::size_t used =
      session_->on_input(bytes.substr(0, kMostInputBeforeLogin - input_before_login_));
  input_before_login_ = static_cast<std::uint16_t>(input_before_login_ + used);
  if (!must_log_in()) {
    if (used < bytes.size()) resume_later();
  } else if (input_before_login_ == kMostInputBeforeLogin && !logging_in_) {
    turn_away({ErrorCode::kDenied,
               "log in within the first " + core::format_size(kMostInputBeforeLogin)});
  }
  return used;
}

void Client::on_input_end() {
  shard_.read_mail();
  if (takes_input() && !logging_in_) session_->on_end_of_input();
}

bool Client::has_room_for_input() const {
  return !must_log_in() && (has_turn_ || shard_.memory().has_room_for_input());
}

void Client::resume_later() {
  if (!std::exchange(resuming_, true)) shard_.resume_next_round(id_);
}

void Client::set_unfinished_input(std::size_t bytes, bool is_new) {
  if (!is_open()) bytes = 0;
  if (bytes > 0 && (is_new || unfinished_bytes_ == 0 ||
                    bytes / kInputProgress > unfinished_bytes_ / kInputProgress)) {
    input_advanced_at_ = std::chrono::steady_clock::now();
  }
  shard_.memory().resize_unfinished_input(unfinished_bytes_, bytes);
  if (has_turn_) shard_.large_input().resize(unfinished_bytes_, bytes);
  const bool has_grown = is_new || bytes > unfinished_bytes_;
  unfinished_bytes_ = static_cast<std::uint32_t>(bytes);
  if (has_turn_ && (is_new || bytes == 0)) shard_.large_input().finish(*this);
  if (has_grown && !has_turn_ && !waits_for_turn_ && !shard_.memory().has_room_for_message(bytes)) {
    shard_.large_input().wait(*this);
  }
}

std::size_t Client::room_to_read_ahead() const { return shard_.memory().room_to_read_ahead(); }

std::size_t Client::input_memory() const {
  return unfinished_bytes_ + (has_partial_record_ ? kPartialRecordMemory : 0);
}

void Client::count_partial_record(bool has_one) {
  if (has_one == has_partial_record_) return;
  if (unfinished_bytes_ == 0) input_advanced_at_ = std::chrono::steady_clock::now();
  const std::size_t before = input_memory();
  has_partial_record_ = has_one;
  shard_.memory().resize_unfinished_input(before, input_memory());
}

bool Client::is_kept_from_granting() const {
  if (!waits_for_window() || connection_.backlog() > 0) return false;
  return waits_for_turn_ || (connection_.held_input_memory() > 0 && storage_ &&
                             storage_->unanswered_weight_ > 0 && shard_.storage().is_stalled());
}

std::uint64_t Client::end_of_output() const {
  return connection_.bytes_written() + (waits_for_window() ? backlog() : connection_.backlog());
}

void Client::make_lossy() {
  is_bystander_ = true;
  router_.note_bystander(*this);
}

Refusal Client::set_session_memory(std::size_t bytes) {
  if (!is_open()) bytes = 0;
  if (bytes > session_bytes_) {
    if (auto refusal = shard_.memory().check_room_for_subscription()) return refusal;
  }
  shard_.memory().resize_session_memory(session_bytes_, bytes);
  session_bytes_ = static_cast<std::uint32_t>(bytes);
  return std::nullopt;
}

Refusal Client::subscribe(std::string_view pattern, core::Tag tag) {
  if (auto refusal = core::check_pattern(pattern)) return refusal;
  spend(kSubscriptionWork);
  if (auto refusal = permit_subscribe(user(), pattern)) return refusal;
  if (tag == core::kUntagged && is_subscribed(pattern)) return std::nullopt;
  // The room is free, or a full broker could not greet anyone.
  if (pattern != core::kRoom || tag != core::kUntagged) {
    const std::size_t most = settings().limits.max_subscriptions;
    if (subscription_count() >= most && subscription_count() - is_subscribed(core::kRoom) >= most) {
      return Error{ErrorCode::kLimit,
                   fmt::format("a connection may have {} subscriptions; use a wildcard, or raise "
                               "--max-subscriptions",
                               most)};
    }
    if (auto refusal = shard_.memory().check_room_for_subscription()) return refusal;
    if (!account_->take_subscription()) {
      return Error{ErrorCode::kLimit,
                   fmt::format("this user may have {} subscriptions", rights().max_subscriptions)};
    }
    ++counted_subscriptions_;
  }
  router_.subscribe(*this, pattern, tag);
  Authenticator::count_subscriptions(*this);
  return std::nullopt;
}

Refusal Client::unsubscribe(std::string_view pattern, core::Tag tag) {
  if (auto refusal = core::check_pattern(pattern)) return refusal;
  spend(kSubscriptionWork);
  if (storage_) storage_->stop_replay(pattern, tag);
  if (router_.unsubscribe(*this, pattern, tag)) {
    Authenticator::count_subscriptions(*this);
    return std::nullopt;
  }
  return Error{ErrorCode::kNotSubscribed,
               fmt::format("this connection has no subscription to {}", pattern)};
}

bool Client::is_subscribed(std::string_view pattern) const {
  return router_.topics().contains(*this, pattern);
}

std::string_view Client::interned_pattern(std::string_view pattern) const {
  return router_.topics().stored(pattern);
}

Refusal Client::request(std::uint64_t request, std::string_view topic, core::Message message,
                        core::Duration timeout) {
  if (timeout <= core::Duration::zero() || timeout > core::kMaxRequestTimeout) {
    return Error{ErrorCode::kSyntax, "a request's timeout is between 1ms and " +
                                         core::format_duration(core::kMaxRequestTimeout)};
  }
  if (auto refusal = core::check_topic(topic)) return refusal;
  if (auto refusal = permit_publish(user(), topic)) return refusal;
  if (auto refusal = router_.check_size(message)) return refusal;
  if (auto refusal = shard_.memory().check_room_for_subscription()) return refusal;
  // A client that is always read can answer itself.
  if (!router_.has_responder(topic, protocol_->pacing == Pacing::kByCredit ? nullptr : this)) {
    return Error{ErrorCode::kNoResponders,
                 fmt::format("nobody who could answer is subscribed to {}", topic)};
  }
  spend(kSubscriptionWork);
  const std::string reply_topic = shard_.requests().open(id_, request, timeout);
  message.reply = reply_topic;
  const Receipt receipt = publish(topic, message);
  if (receipt.refusal) shard_.requests().cancel(id_, request);
  if (receipt.command != 0) {
    storage().when_answered(receipt.command, [this, request](const engine::Answer& answer) {
      if (answer.refusal) shard_.requests().fail(id_, request, *answer.refusal);
    });
  }
  return receipt.refusal;
}

std::string Client::open_inbox(std::uint64_t request) {
  return shard_.requests().open_inbox(id_, request);
}

void Client::close_inbox(std::uint64_t request) { shard_.requests().cancel(id_, request); }

void Client::cancel_requests() { shard_.requests().cancel_all(id_); }

Refusal Client::set_name(std::string_view name) {
  if (name.size() > core::kMaxNameSize || !core::is_printable(name)) {
    return Error{ErrorCode::kSyntax, "a client's name is up to 255 bytes of printable UTF-8"};
  }
  name_ = name;
  return std::nullopt;
}

void Client::send(std::string_view bytes) {
  router_.flush();
  spend(8 * bytes.size());
  if (storage_ && waits_for_window()) {
    storage_->output_.make_way(connection_.bytes_written() + connection_.backlog(), bytes.size());
  }
  connection_.send(bytes);
  if (backlog() > kMostUnreadAnswers &&
      (account_ == nullptr || shard_.memory().is_backlog_full())) {
    set_budget(0);
  }
}

void Client::deliver(core::Delivery& delivery, core::Tag tag) {
  const core::Batch& batch = delivery.batch();
  if (!is_open() || (batch.publisher == id_ && batch.topic == core::kRoom)) return;
  if (storage_ && batch.messages.front().seq != 0 && storage_->leaves_to_replay(batch.topic, tag)) {
    return;
  }
  if (is_bystander_ && must_go_without()) return;
  count_delivery(sinks_.messages->on_messages(delivery, tag), batch.messages.size(),
                 batch.payload_bytes);
  if (is_bystander_) return;
  if (batch.publisher_throttled) shard_.back_pressure().note_audience(*this, batch.publisher);
  check_backlog(batch.publisher);
}

// Once it has missed something, it gets nothing until it has been told.
bool Client::must_go_without() {
  has_missed_ |= !shard_.memory().has_room_for_bystander(backlog());
  if (!has_missed_) return false;
  if (backlog() == 0) on_written();
  return true;
}

// Once it has missed something, it gets nothing more from other brokers until it has been told.
bool Client::takes_remote() {
  has_missed_remote_ |= !is_bystander_ && !shard_.memory().has_room_for_remote(counted_backlog());
  if (!has_missed_remote_) return true;
  // So that it is cut off, and frees its memory, if it has stopped reading.
  if (!is_bystander_ && settings().limits.slow_subscriber == core::SlowSubscriber::kPause) {
    shard_.back_pressure().congest(*this, kRemotePublisher);
  }
  return false;
}

void Client::note_remote_gap() {
  if (subscription_count() == 0) return;
  has_missed_remote_ = true;
  tell_remote_gap();
}

void Client::tell_remote_gap() {
  const std::size_t behind = counted_backlog();
  if (behind > settings().limits.max_backlog || !shard_.memory().has_room_for_remote(behind))
    return;
  has_missed_remote_ = false;
  for (const auto& [pattern, tag] : core::TopicMap::subscriptions_of(*this)) {
    if (shard_.cluster() == nullptr || shard_.cluster()->feeds(pattern) ||
        shard_.storage().has_followed())
      sinks_.messages->on_gap({session::GapCause::kOtherBroker, pattern, tag});
  }
}

void Client::deliver_reply(std::uint64_t request, std::span<const core::Message> replies,
                           core::ClientId publisher) {
  for (const core::Message& reply : replies) {
    count_delivery(sinks_.replies->on_reply(request, reply), 1, reply.payload.size());
  }
  check_backlog(publisher);
  if (publisher == kRemotePublisher && is_open() &&
      counted_backlog() > 2 * settings().limits.max_backlog) {
    cut_off({ErrorCode::kSlowConsumer,
             "replies from another broker came faster than they were read; some were lost"});
  }
}

void Client::count_delivery(std::size_t size, std::size_t messages, std::size_t payload_bytes) {
  largest_delivery_ = std::max(largest_delivery_, static_cast<std::uint32_t>(size));
  shard_.stats().messages_out.add(messages);
  shard_.stats().bytes_out.add(payload_bytes);
}

std::size_t Client::counted_backlog() const {
  const std::size_t all = backlog();
  return all - std::min<std::size_t>(all, largest_delivery_);
}

void Client::check_backlog(core::ClientId cause) {
  if (counted_backlog() > settings().limits.max_backlog)
    shard_.back_pressure().congest(*this, cause);
}

void Client::on_written() {
  if (!is_open() && !has_freed_buffers_) {
    has_freed_buffers_ = true;
    session_->on_closed();
  }
  count_partial_record(connection_.has_partial_record());
  if (backlog() == 0) largest_delivery_ = 0;
  if (stalled_ && protocol_->pacing == Pacing::kByCredit && connection_.held_input_memory() > 0) {
    resume_later();
  }
  if (backlog() == 0 && account_ == nullptr && is_open()) resume_later();
  if (has_missed_ && backlog() == 0) {
    has_missed_ = false;
    sinks_.messages->on_gap({session::GapCause::kFellBehind});
  }
  if (has_missed_remote_) tell_remote_gap();
  if (watched_) shard_.back_pressure().note_progress(*this);
  if (storage_) storage_->note_written();
}

void Client::hold() {
  if (holds_++ > 0) return;
  shard_.stats().paused_publishers.add();
  session_->on_paused();
  if (protocol_->pacing == Pacing::kByCredit) return;
  set_budget(0);
  connection_.set_paused(true);
  report_pause();
}

void Client::release() {
  resume_later();
  if (--holds_ > 0) return;
  published_while_held_ = 0;
  shard_.stats().paused_publishers.subtract();
  connection_.set_paused(false);
  report_pause();
  session_->on_resumed();
}

// One that is not read cannot settle its jobs, so their deadlines stand still.
void Client::report_pause() {
  const bool is_unread = protocol_->pacing == Pacing::kByReading ? is_paused() : waits_for_turn_;
  if (storage_) storage_->set_paused(is_unread);
}

void Client::close_with(const Refusal& farewell) {
  router_.flush();
  if (!is_open()) return;
  if (storage_ && storage_->unanswered_weight_ > 0) {
    if (!storage_->closing_) {
      storage_->closing_.emplace(farewell);
      storage_->abandon(0);  // Room for its publishes may never come.
    }
    set_budget(0);
    return;
  }
  session_->on_closing(/*discard_backlog=*/false);
  if (farewell) session_->write_final_error(*farewell);
  connection_.close();
  leave();
}

void Client::log_refusal(std::string_view reason) {
  shard_.connection_setup().report_failure(
      fmt::format("refused {}: {}", connection_.peer(), reason));
}

// Not logged, as anyone could fill the log that way.
void Client::turn_away(const Error& error) {
  close(error);
  connection_.close_within(kFarewellDeadline);
}

void Client::give_way() {
  mark_close_orderly();
  close(
      {ErrorCode::kLimit,
       "this broker has too many connections, so one without a login gives way; try again later"});
  connection_.close_now();
}

void Client::cut_off(const Error& error) {
  if (std::exchange(cut_off_, true)) {
    connection_.abort();
    return;
  }
  settings().warn(fmt::format("cut off {} at {}: {}: {}",
                              name_.empty() ? "a client" : core::quote(name_), connection_.peer(),
                              core::name(error.code), error.text));
  if (error.code == ErrorCode::kSlowConsumer) shard_.stats().slow_consumers.add();
  session_->on_closing(/*discard_backlog=*/true);
  connection_.discard_backlog();
  session_->write_final_error(error);
  connection_.close_within(kFarewellDeadline);
  leave();
}

// A closing client gets nothing new, so it holds nobody up while its backlog drains.
void Client::leave() {
  set_budget(0);
  router_.unsubscribe_all(*this);
  Authenticator::set_account(*this, nullptr);
  cancel_requests();
  if (storage_) storage_->leave();
  set_unfinished_input(0, false);
  set_session_memory(0);
  if (watched_) shard_.back_pressure().forget(*this);
}

void Client::hand_over(std::string_view websocket_path, std::unique_ptr<net::Framing> framing) {
  next_protocol_ = shard_.broker().find_websocket(websocket_path);
  next_framing_ = std::move(framing);
  router_.flush();
  set_budget(0);
  connection_.hand_over();
}

void Client::on_handed_over(net::Stream stream) {
  if (shard_.stopping() || cut_off_ || next_protocol_ == nullptr) return;
  stream.framing = std::move(next_framing_);
  shard_.authenticator().pass_on(*this, std::move(stream));
}

void Client::on_closed() {
  leave();
  count_partial_record(false);
  if (std::exchange(holds_, 0) > 0) shard_.stats().paused_publishers.subtract();
  shard_.retire(id_);
}

}  // namespace holler::server
