#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "broker/cluster/control.h"
#include "broker/server/cluster/cut.h"
#include "broker/session/switchover.h"

namespace holler::server {

class Client;
class ShardSwitchovers;

// One client's side of a move between brokers, on the client's shard. The steps are:
//
// 1. Every shard of the new broker marks the cut.
// 2. When the old broker has read all those markers, its own shards mark the cut. In this order, a
//    publisher that moves at the same time cannot have a later message before the cut and an
//    earlier one after it.
// 3. The new broker is done when it has read all markers, and all its shards have delivered
//    what the client published on the old one.
//
// It has no timeout. The client cancels or closes if it takes too long.
class ClientSwitchover final : public session::Switchover {
 public:
  // `switchovers` is null outside a cluster.
  ClientSwitchover(Client& client, ShardSwitchovers* switchovers)
      : client_(client), switchovers_(switchovers) {}

  core::Refusal begin(Side side, std::uint64_t token, std::uint64_t other_broker) override;
  void catch_up(Callback done) override;
  bool is_replaying() const override;
  void cut(Callback done) override;
  void cancel() override;

  // These two need a move to be under way.
  bool admits(const core::Batch& batch);
  void end();

  // The rest is for ShardSwitchovers. A `token` may be that of a move which has ended.
  void on_marker(const cluster::Marker& marker, std::uint64_t sender);
  void on_own_shard_marked(std::uint64_t token, std::size_t shard);
  void on_old_publishes_delivered(std::uint64_t token, std::size_t shard);
  void fail(const core::Error& error);

 private:
  struct Move {
    Side side;
    std::uint64_t token;
    Cut cut;
    // The shards that have delivered all that the client published on the old broker.
    Cut::Markers old_publishes_delivered{};
    Callback done{};
    core::Refusal failure{};
    bool is_cutting = false;
    bool has_skipped = false;
  };

  bool is_current(std::uint64_t token) const { return move_ && move_->token == token; }
  void mark_all_shards(core::ClientId other_client);
  void answer_if_done();
  // Sends the gaps that the new broker will not report.
  void report_gaps_on_leaving();

  Client& client_;
  ShardSwitchovers* const switchovers_;
  std::optional<Move> move_;
  bool has_arrived_ = false;
};

}  // namespace holler::server
