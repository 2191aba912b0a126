#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "broker/engine/engine.h"
#include "broker/store/sqlite/open.h"

namespace holler::engine {

// Real engines on a fake clock. A list stands in for the Valkey stream, so that a test decides when
// each broker runs, and what it reads.
class Simulation : public testing::Test {
 public:
  static constexpr std::size_t kMemoryLimit = 4 * core::kMiB;

  struct Node {
    BrokerId id = 0;
    std::unique_ptr<Engine> engine;  // Null once it has stopped or died.
    std::size_t cursor = 0;
    bool is_frozen = false;  // It neither runs nor reads.
    bool is_connected = true;
    std::size_t output_room = SIZE_MAX;
    std::shared_ptr<core::NamespaceTable> namespaces = std::make_shared<core::NamespaceTable>();
  };

  // Called with each event that a shard would get.
  std::function<void(Node&, const Event&)> on_event;
  // Called with each packet before it is sent.
  std::function<void(std::string&)> tamper = [](std::string&) {};
  std::vector<std::string> local_topics;
  std::vector<std::string> warnings;
  std::deque<Node> nodes;
  Time now{std::chrono::days(20'000)};

  Node& start() {
    Node& node = nodes.emplace_back(Node{.id = 100 + nodes.size(), .cursor = stream_.size()});
    // So that no two brokers have the same index for any other namespace.
    for (std::size_t count = 0; count < nodes.size(); ++count)
      node.namespaces->find_or_add("unused" + std::to_string(count));
    node.engine = std::make_unique<Engine>(
        Engine::Setup{
            .open_durable = [] { return sqlite::open_in_memory(kMemoryLimit); },
            .open_memory = [] { return sqlite::open_in_memory(kMemoryLimit, core::kMiB); },
            .memory_limit = kMemoryLimit,
            .warn = [this](std::string_view text) { warnings.emplace_back(text); },
            .output_room = [&node] { return node.output_room; },
            .cluster = {.own_id = node.id, .local_topics = local_topics},
            .namespaces = node.namespaces},
        now);
    node.engine->receive({nodes.size() == 1 ? Kind::kConnectedAsFirst : Kind::kConnected});
    append(node, Kind::kServing);
    return node;
  }

  static void kill(Node& node) { node.engine.reset(); }
  void send_heartbeat(const Node& node) { append(node, Kind::kServing); }
  // The others give up on it.
  void declare_silent(const Node& node) { stream_.push_back({0, {Kind::kSilent, node.id}}); }
  static void begin_to_stop(Node& node) { node.engine->begin_handover(); }

  // What it sends meanwhile is lost.
  static void disconnect(Node& node) {
    node.is_connected = false;
    node.engine->receive({Kind::kDisconnected});
  }
  void reconnect(Node& node) {
    node.is_connected = true;
    node.engine->receive({Kind::kConnected});
    append(node, Kind::kPacketsLost);
    append(node, Kind::kServing);
  }

  // These two return whether there was anything to do.
  bool run_once(Node& node) {
    if (!node.engine || node.is_frozen) return false;
    const bool has_memory_work = node.engine->next_memory_run() <= now;
    if (has_memory_work) take(node, node.engine->run_memory(now));
    const bool has_durable_work = node.engine->next_durable_run() <= now;
    if (has_durable_work) take(node, node.engine->run_durable(now));
    if (node.engine->status().has_handed_over) {
      append(node, Kind::kStopped);
      node.engine.reset();
    }
    return has_memory_work || has_durable_work;
  }
  bool read_one(Node& node, bool is_lost = false) {
    if (!node.engine || node.is_frozen || !node.is_connected || node.cursor == stream_.size()) {
      return false;
    }
    const auto& [to, event] = stream_[node.cursor++];
    if (event.peer == node.id || (to != 0 && to != node.id)) return true;
    node.engine->receive(
        is_lost && event.kind == Kind::kPacket ? PeerEvent{Kind::kPacketsLost, event.peer} : event);
    return true;
  }

  void run_until_idle() {
    for (int rounds = 0;; ++rounds) {
      if (rounds == 100'000) throw std::runtime_error("the cluster never rests");
      bool is_busy = false;
      for (Node& node : nodes) {
        while (read_one(node)) is_busy = true;
        is_busy |= run_once(node);
      }
      if (!is_busy) return;
    }
  }
  void pass(Duration time) {
    run_until_idle();
    for (const Time end = now + time; now < end; run_until_idle()) {
      now = std::min(end, now + Duration(20));
    }
  }

  std::size_t packets_sent() const { return stream_.size(); }

 private:
  using Kind = PeerEvent::Kind;

  void append(const Node& node, Kind kind) { stream_.push_back({0, {kind, node.id}}); }

  void take(Node& node, Engine::Output output) {
    for (const Event& event : output.events) on_event(node, event);
    if (!node.is_connected) return;
    for (PeerPacket& packet : output.packets) {
      tamper(packet.bytes);
      stream_.push_back({packet.to, {Kind::kPacket, node.id, std::move(packet.bytes)}});
    }
  }

  std::deque<std::pair<BrokerId, PeerEvent>> stream_;
};

}  // namespace holler::engine
