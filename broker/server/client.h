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
#include "broker/server/connections.h"
#include "broker/server/histogram.h"
#include "broker/server/router.h"
#include "broker/server/settings.h"
#include "broker/server/stats.h"
#include "broker/server/storage_account.h"
#include "broker/server/user_table.h"

namespace holler::server {

class Shard;

constexpr std::size_t shard_of(core::ClientId id) { return id % kMostShards; }

// Stands for all clients of other brokers, which cannot be made to wait. No client has this id.
constexpr core::ClientId kRemotePublisher = UINT64_MAX / kMostShards * kMostShards;

// A connected client, whatever it speaks. A protocol's session derives from it: the protected
// functions are all that a session may do, and rights, limits, counters and flow control sit behind
// them. Everything runs on the shard's thread, and a client is destroyed only between turns.
class Client : public core::Subscriber, private net::Connection::Handler {
 public:
  // How a client is made to wait for its subscribers.
  enum class Pacing : std::uint8_t {
    kByReading,  // It is not read, and can do nothing else meanwhile.
    kByCredit,   // It is always read, and its session grants no credit while is_held().
  };

  struct Protocol {
    std::string_view name;
    Pacing pacing = Pacing::kByReading;
    // Its session then sets the deadlines and limits for those who have not logged in.
    bool logs_in_each_request = false;
  };

  // `protocol` must outlive it. It has no rights until on_rights_changed().
  Client(Shard& shard, net::Stream stream, const Protocol& protocol);
  ~Client() override = default;

  core::ClientId id() const { return id_; }
  bool is_open() const { return connection_.is_open(); }

 protected:
  // A session implements these.

  // Handles input while may_continue(), and returns how much it used.
  virtual std::size_t consume(std::string_view input) = 0;
  virtual void on_end_of_input() = 0;
  virtual void on_held() {}
  virtual void on_released() {}
  // Only a session that sends with engine::Send, or publishes with `waits`, hears this.
  virtual void on_blocked(const engine::Blocked& /*blocked*/) {}
  // Makes the session that goes on after hand_over().
  virtual std::unique_ptr<Client> make_successor(Shard& /*shard*/, net::Stream /*stream*/) {
    return nullptr;
  }
  // The end of log_in(). `auth` means that it was wrong, and `limit` to try again later.
  virtual void on_login(const core::Refusal& refusal) = 0;
  // After it is admitted, and after a login or a reload.
  virtual void on_rights_changed() {}
  // Output that the session withholds is now to be sent, or dropped.
  virtual void on_closing(bool /*discard_backlog*/) {}
  // The client is closed, though its socket may linger: the session frees its buffers. It is called
  // once, and never within consume().
  virtual void on_leave() {}
  // These three return how many bytes they sent.
  virtual std::size_t write_job(const engine::JobDelivery& job) = 0;
  virtual std::size_t write_delivery(core::Delivery& delivery, core::Tag tag) = 0;
  virtual std::size_t write_reply(std::uint64_t request, const core::Message& reply) = 0;
  virtual void write_request_failure(std::uint64_t request, const core::Error& error) = 0;
  virtual void write_queue_gone(const engine::ConsumerEnded& consumer) = 0;
  // The subscription has ended, because the client no longer has the right to it.
  virtual void write_revoked(std::string_view pattern, core::Tag tag) = 0;
  // Trimming has overtaken the replay of a subscription. With no pattern, a bystander has missed
  // something.
  virtual void write_gap(std::string_view pattern, core::Tag tag) = 0;
  // A subscription may have missed messages that were published on another broker.
  virtual void write_remote_gap(std::string_view pattern, core::Tag tag) {
    write_gap(pattern, tag);
  }
  // The last thing that the client is told.
  virtual void write_farewell(const core::Error& error) = 0;

  // A session calls these.

  struct Report {
    core::Refusal refusal;
    std::vector<Statistic> figures;
    Histogram commit_times;
  };
  struct Listing {
    core::Refusal refusal;
    std::vector<core::TopicMap::Row> rows;  // Sorted; valid until the next subscription changes.
    std::size_t omitted = 0;
  };

  // It ends in on_login, at once or later, and input waits meanwhile. A refusal leaves the client
  // who it was. A broker with no users takes any login.
  void log_in(std::string_view user, std::string_view password);
  core::Refusal log_in_by_certificate(std::string_view user);
  void log_out();
  // Names the client that a proxy speaks for from now on, for logs, listings and limits.
  void set_peer(const net::Address& address);
  // Null until it is admitted, with a login or anonymously. A reload replaces it.
  const core::User* user() const { return account_ == nullptr ? nullptr : &account_->user; }
  const core::Rights& rights() const;
  bool has_users() const;
  // Whether nothing at all is granted without one.
  bool requires_login() const;
  // Set if it would have the anonymous rights, but the broker had no room for it without a login.
  core::Refusal lack_of_room();

  // From now on it only watches. It counts as no responder and holds up no publisher: when it falls
  // behind, it misses messages and is told.
  void become_bystander();

  // Adds a message to the open batch. Its bytes and `topic` must last until route(), which the
  // session calls before it does anything else that the client could observe.
  Receipt publish(std::string_view topic, const core::Message& message,
                  const engine::PublishOptions* options = nullptr) {
    return router_.publish(*this, topic, message, options);
  }
  // The same for the topic of the last publish(), and faster. False if it has not been taken.
  bool publish_more(const core::Message& message) { return router_.publish_more(message); }
  void route() { router_.route(); }
  // Whether the last publish() went to any live subscriber that is no bystander.
  bool was_heard() const { return router_.was_heard(); }
  // What was_heard() would say after a publish to this topic.
  bool has_subscribers(std::string_view topic) { return router_.has_subscribers(topic); }

  core::Refusal subscribe(std::string_view pattern, core::Tag tag = core::kUntagged);
  core::Refusal unsubscribe(std::string_view pattern, core::Tag tag = core::kUntagged);
  bool is_subscribed(std::string_view pattern) const;
  // The broker's own copy of a pattern, which lasts as long as a subscription to it.
  std::string_view lasting_pattern(std::string_view pattern) const;

  // Unless refused, it ends in one write_reply or write_request_failure, or is cancelled.
  core::Refusal request(std::uint64_t request, std::string_view topic, core::Message message,
                        core::Duration timeout);
  // A reply topic that takes any number of replies, each through write_reply, until it is closed.
  std::string open_inbox(std::uint64_t request);
  void close_inbox(std::uint64_t request);
  void cancel_requests();

  StorageAccount& storage();
  // The client's leaving is then its own choice, and costs its jobs no attempt.
  void expect_departure() {
    if (storage_) storage_->orderly_ = true;
  }

  core::Refusal set_name(std::string_view name);
  Listing list_topics(std::string_view filter);
  Report statistics() const;
  bool is_healthy() const;
  bool is_broker_draining() const;
  // Nothing on a single broker.
  std::optional<bool> is_cluster_connected() const;
  // These two call `done` at once or later, unless this client has closed.
  void list_connections(std::function<void(const ConnectionListing&)> done);
  void kick(core::ClientId victim, std::function<void(const core::Refusal&, bool found)> done);
  const Settings& settings() const;

  void send(std::string_view bytes);
  net::Connection& connection() { return connection_; }
  net::Loop& loop();
  // Reports output that waits in the session, which is part of the backlog.
  void set_withheld_output(std::size_t bytes) { withheld_ = bytes; }
  std::size_t withheld_output() const { return withheld_; }
  bool is_held() const { return holds_ > 0; }
  // While true its input is not handled, so its silence is not its fault.
  bool is_made_to_wait() const;

  // False when the client must wait, for its subscribers or for the others' turns.
  bool may_continue() const { return work_left_ > 0; }
  // Counts toward the client's turn, in the time that copying `bytes` takes.
  void spend(std::size_t bytes) { work_left_ -= static_cast<std::int64_t>(bytes); }
  // Offers the input that consume() left, in a later turn.
  void resume_later();
  // Reports the size of the line or frame that has not ended yet, and whether it is a new one.
  void set_unfinished_input(std::size_t bytes, bool is_new);
  // What all sessions together may still read ahead of what they can run, as session memory.
  std::size_t room_to_read_ahead() const;
  // Reports what the client has had its session set up, such as channels. It counts as
  // subscriptions do, and growth is refused when their share is full.
  core::Refusal set_session_memory(std::size_t bytes);

  // Closes once all that is pending has been answered and sent.
  void close() { close_with(std::nullopt); }
  // The same, after a farewell.
  void close(const core::Error& error) { close_with(error); }
  // Logs "refused ADDRESS: reason", at most a few times a minute.
  void log_refusal(std::string_view reason);
  // Sends the backlog, and leaves the connection, the login and all unused input to a successor.
  void hand_over();
  // close() has been called, and waits for storage's answers.
  bool is_closing() const { return storage_ && storage_->closing_; }
  // Logs why, drops the backlog and closes.
  void cut_off(const core::Error& error);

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
  bool waits_for_window() const { return protocol_.pacing == Pacing::kByCredit && withheld_ > 0; }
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
  void close_with(const core::Refusal& farewell);
  void turn_away(const core::Error& error);
  void give_way();
  bool takes_input() const;
  bool must_log_in() const { return account_ == nullptr && !protocol_.logs_in_each_request; }
  bool must_read_first() const;
  std::size_t consume_before_login(std::string_view bytes);
  ConnectionInfo connection_info() const;
  void leave();

  Shard& shard_;
  Router& router_;
  const Protocol& protocol_;
  const core::ClientId id_;
  const Account* account_ = nullptr;
  ConnectionLimit::Slot slot_;
  net::Connection connection_;
  std::string name_;
  std::unique_ptr<StorageAccount> storage_;  // Made on first use.

  std::size_t withheld_ = 0;
  std::int64_t work_left_ = 0;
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
};

}  // namespace holler::server
