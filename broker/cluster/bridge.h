#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "broker/cluster/appender.h"
#include "broker/cluster/client_tls.h"
#include "broker/cluster/follower.h"
#include "broker/cluster/settings.h"
#include "broker/core/limits.h"
#include "broker/net/loop.h"

namespace holler::cluster {

// The thread that talks to Valkey. Shards give it drafts, and each gets the entries of the other
// brokers, in one order. Any thread may call it.
class Bridge {
 public:
  using News = std::deque<std::shared_ptr<const Entry>>;  // Null stands for a gap.

  // The callbacks are called on the bridge's thread.
  struct Setup {
    const Settings& settings;
    const core::Limits& limits;
    std::size_t shards;
    std::function<void()> wake_shards;
    std::function<void(std::string_view)> warn;
    std::function<void(std::string_view)> inform;
    // Brokers tell each other the keys that they sign reply topics with.
    std::string reply_key;
    // Returns whether that broker is new.
    std::function<bool(std::uint64_t broker, std::string_view key)> learn_reply_key;
  };

  // Waits for the outcome of the first attempt to connect. If that gave no cursor, the news begins
  // with a gap. Throws a sentence for the user if the files for TLS cannot be used.
  explicit Bridge(Setup setup);
  // Appends what is waiting, unless that takes longer than the timeout.
  ~Bridge();

  std::uint64_t broker_id() const { return id_; }
  bool is_connected() const { return connected_; }
  std::uint64_t gaps() const { return gaps_; }

  void submit(std::vector<Draft> drafts);
  // Whether publishers must wait, counting what a shard has not submitted. It is woken when that
  // changes. While Valkey is away they go on, and the oldest entries are dropped.
  bool is_full(std::size_t unsubmitted) const;

  // Leaves `news` as it is unless it is empty.
  void take_news(std::size_t shard, News& news);
  void finish(std::size_t shard, const Entry& entry);

 private:
  using Clock = std::chrono::steady_clock;

  struct alignas(64) Inbox {
    News news;
    std::atomic<bool> has_news = false;
    std::atomic<std::size_t> weight = 0;  // Of the entries that its shard has not finished.
  };

  void run();
  void take_turn();
  void take_drafts();
  void renew_tls();
  void connect();
  void on_joined(Position position);
  void on_connected();
  void on_entry(std::shared_ptr<const Entry> entry);
  void disconnect();
  void report_outage();
  void tick();
  void add_news(std::shared_ptr<const Entry> entry);
  void add_gap(std::string_view cause);
  void hand_out_news();

  const Setup setup_;
  const std::uint64_t id_;
  const std::size_t pause_level_;
  const std::size_t inbox_capacity_;
  const std::unique_ptr<ClientTls> tls_;  // Null without TLS.
  const Link::Setup link_setup_;

  // Only its own thread uses these.
  net::Loop loop_;
  net::Timer ticker_;
  net::Timer retry_;
  std::optional<Link> appending_;
  std::optional<Link> reading_;
  Appender appender_;
  Follower follower_;
  News fresh_;
  std::size_t counted_weight_ = 0;  // The appender's part of `waiting_`.
  std::optional<std::string> failure_;
  std::string reported_failure_;
  std::string reported_tls_failure_;
  core::Duration retry_delay_{0};
  Clock::time_point next_gap_warning_;
  std::uint64_t ticks_ = 0;
  bool has_joined_ = false;
  bool has_shed_ = false;  // In this outage.

  net::Waker waker_;
  std::atomic<bool> connected_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<std::uint64_t> gaps_ = 0;
  std::atomic<std::size_t> waiting_ = 0;
  std::mutex mutex_;
  std::condition_variable attempted_;
  bool has_attempted_ = false;
  bool is_serving_ = false;
  std::vector<Draft> submitted_;
  std::vector<Inbox> inboxes_;
  std::jthread thread_;
};

}  // namespace holler::cluster
