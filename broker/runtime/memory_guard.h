#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "broker/core/delivery.h"
#include "broker/core/error.h"
#include "broker/core/limits.h"
#include "broker/net/events.h"

namespace holler::runtime {

class Client;
class Shard;

// Keeps the broker within its memory shares. A shard knows its own use exactly, and that of the
// others as of their last turn.
class MemoryGuard {
 public:
  explicit MemoryGuard(Shard& shard);

  bool has_room_for_input() const;
  // Whether one that has this backlog, and may pause nobody, can be given more.
  bool has_room_for_bystander(std::size_t backlog) const;
  // The same for a subscriber whose publishers are on other brokers.
  bool has_room_for_remote(std::size_t backlog) const;
  core::Refusal check_room_for_subscription() const;
  void resize_unfinished_input(std::size_t from, std::size_t to) { unfinished_ += to - from; }
  void resize_session_memory(std::size_t from, std::size_t to) { sessions_ += to - from; }

  // These pause the client until there is room again.
  void stall(Client& client);
  void stall_if_full(Client& publisher);
  void stall_if_mail_is_full(Client& client);

  // Brings the shard's statistics up to date.
  void report();
  void end_turn();

 private:
  enum class Share : std::uint8_t { kInput, kBacklog };
  struct Use {
    std::size_t input = 0;
    std::size_t backlog = 0;
    std::size_t subscriptions = 0;
  };
  struct Holder {
    std::int64_t rank;  // The highest is cut first.
    std::size_t bytes;
    core::ClientId id;
  };

  std::size_t total_backlog() const;
  std::size_t own_subscriptions() const;
  void tick();
  void relieve(Share share, std::size_t level);
  std::vector<Holder> holders(Share share) const;
  void cut(Share share, std::vector<Holder> holders, std::size_t excess);

  Shard& shard_;
  const core::Limits& limits_;
  const std::size_t pause_level_;
  const std::size_t resume_level_;
  const std::size_t input_share_;
  const std::size_t held_input_share_;
  Use others_;
  std::size_t unfinished_ = 0;
  std::size_t sessions_ = 0;
  std::vector<core::ClientId> stalled_;
  net::Timer timer_;
  int ticks_full_ = 0;
  bool relieving_ = false;
};

}  // namespace holler::runtime
