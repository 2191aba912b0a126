#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "broker/cluster/packets.h"
#include "broker/cluster/peers.h"
#include "broker/cluster/settings.h"
#include "broker/cluster/stream_reader.h"
#include "broker/cluster/stream_writer.h"
#include "broker/cluster/valkey/tls.h"
#include "broker/core/limits.h"
#include "broker/engine/engine_runner.h"
#include "broker/net/loop.h"

namespace holler::cluster {

// Connects this broker to the others through a Valkey stream, on a thread that it owns. Shards
// submit outgoing entries, and every shard receives the other brokers' entries in the same
// order. It also carries the engine's packets. Any thread may call it.
class Bridge final : private engine::PeerTransport {
 public:
  using Entries = std::deque<std::shared_ptr<const Entry>>;  // Null stands for a gap.

  // The callbacks are called on the bridge's thread.
  struct Setup {
    std::uint64_t broker_id;
    const Settings& settings;
    const core::Limits& limits;
    std::size_t shards;
    engine::EngineRunner& engine;
    std::function<void()> wake_shards;
    std::function<void(std::string_view)> warn;
    std::function<void(std::string_view)> inform;
    // Brokers tell each other the keys that they sign reply topics with.
    std::string reply_key;
    // Returns whether that broker is new.
    std::function<bool(std::uint64_t broker, std::string_view key)> learn_reply_key;
  };

  // Waits for the first attempt to connect, and then until the engine has the other brokers'
  // declarations. If that attempt fails, the received entries begin with a gap.
  // Throws an error message for the user if the TLS files cannot be used.
  explicit Bridge(Setup setup);
  // Appends what is waiting and then a goodbye, unless that takes longer than the timeout.
  ~Bridge();

  std::uint64_t broker_id() const { return broker_id_; }
  bool is_connected() const { return connected_; }
  std::uint64_t gaps() const { return gaps_; }
  const Peers& peers() const { return peers_; }
  // Whether a peer may yet cause a gap here, which a client that leaves would miss.
  bool has_overdue_peer() const;
  // What its heartbeats say from now on.
  void set_status(session::BrokerStatus status);

  // The shards take no more entries, but the engine still needs its packets.
  void stop_serving();

  void submit(std::vector<OutgoingEntry> entries);
  // Whether publishers must pause, counting the bytes that the calling shard has not submitted yet.
  // Shards are woken when this changes. While Valkey is unreachable, publishers continue and the
  // oldest entries are dropped.
  bool is_full(std::size_t unsubmitted) const;
  // Whether even an entry that cannot wait has no room.
  bool is_over_share() const { return outgoing_bytes_ > setup_.limits.cluster_outgoing_share(); }

  // Moves the shard's received entries into `entries`, if that is empty.
  void take_entries(std::size_t shard, Entries& entries);

  // A shard calls this when it has routed an entry. Reading pauses while any shard is far behind.
  void mark_routed(std::size_t shard, const Entry& entry);

 private:
  using Clock = std::chrono::steady_clock;

  struct alignas(64) Inbox {
    Entries entries;
    std::atomic<bool> has_entries = false;
    std::atomic<std::size_t> bytes = 0;  // Bytes of the entries that its shard has not routed.
  };

  void send(std::vector<engine::PeerPacket> packets) override;
  bool is_congested() const override;

  void run();
  void run_iteration();
  void take_submitted();

  void connect();
  void end_first_attempt();
  void on_joined(StreamId id);
  void on_connected();
  void on_entry(std::shared_ptr<const Entry> entry);
  void on_loss(std::uint64_t sender);
  void disconnect();
  void report_outage();
  void tick();
  void send_heartbeat();
  void check_peers();
  void warn_of_eviction(std::string_view policy);
  void add_entry(std::shared_ptr<const Entry> entry);
  void add_gap(std::string_view cause);
  void distribute_entries();

  const Setup setup_;
  const std::uint64_t broker_id_;
  const std::size_t pause_level_;
  const std::size_t inbox_capacity_;
  const std::unique_ptr<net::TlsContext> tls_;  // Null without TLS.
  const ValkeyConnection::Setup connection_setup_;

  // Only its own thread uses these.
  net::Loop loop_;
  net::Timer tick_timer_;
  net::Timer retry_timer_;
  net::Timer heartbeat_timer_;
  std::optional<ValkeyConnection> write_connection_;
  std::optional<ValkeyConnection> read_connection_;
  StreamWriter writer_;
  StreamReader reader_;
  PacketAssembler packets_;
  Entries received_;
  std::vector<engine::PeerEvent> peer_events_;
  std::size_t writer_bytes_ = 0;  // The writer's part of `outgoing_bytes_`.
  std::optional<std::string> failure_;
  std::string reported_failure_;

  core::Duration retry_delay_{0};
  Clock::time_point next_gap_warning_;
  // The oldest of this broker's heartbeats that the reader has not passed, and when it was sent.
  std::optional<std::pair<StreamId, Clock::time_point>> unread_heartbeat_;
  Clock::time_point last_heartbeat_;
  std::string reported_policy_;
  std::uint64_t ticks_ = 0;
  bool has_attempted_ = false;
  bool has_joined_ = false;
  bool has_created_stream_ = false;
  bool has_said_goodbye_ = false;
  bool has_dropped_ = false;  // In this outage.

  net::Waker waker_;
  std::promise<void> first_attempt_;      // Set when the first attempt to connect has ended.
  std::atomic<bool> is_serving_ = false;  // From the constructor's end to stop_serving().
  std::atomic<bool> connected_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> is_status_new_ = false;  // The others should not wait for the next heartbeat.
  std::atomic<std::uint64_t> gaps_ = 0;
  std::atomic<std::size_t> outgoing_bytes_ = 0;
  Peers peers_;

  std::mutex mutex_;
  session::BrokerStatus status_;
  std::vector<OutgoingEntry> submitted_;
  std::vector<Inbox> inboxes_;
  std::jthread thread_;
};

}  // namespace holler::cluster
