#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "broker/core/error.h"
#include "broker/core/limits.h"
#include "broker/core/message/delivery.h"
#include "broker/net/events.h"
#include "broker/server/reader_watch.h"

namespace holler::server {

class Broker;
class Client;
class Shard;

// Keeps the broker within its memory shares. A shard knows its own use exactly, and that of the
// others as of their last turn.
//
// It first makes senders wait: publishers, large messages, and the engine's jobs and replays. It
// cuts a reader off only if that has stopped reading, or if waiting was not enough.
class MemoryGuard {
 public:
  explicit MemoryGuard(Shard& shard);

  // The bytes of jobs and replays that may be added to backlogs now. Any thread may ask.
  static std::size_t room_for_stored_output(const Broker& broker);
  // The same for what is known to be small. It has a reserve that large messages cannot use up.
  static std::size_t room_for_small_output(const Broker& broker);
  // As is_backlog_full(), for any thread.
  static bool are_backlogs_full(Broker& broker);

  // False keeps reads small.
  bool has_room_for_input() const;
  // What is left for blocked clients to be read ahead. They may use half of the subscriptions'
  // share.
  std::size_t room_to_read_ahead() const;
  // Whether a message of which this much has come may be read on without waiting for its turn.
  bool has_room_for_message(std::size_t unfinished) const;
  // Whether subscribers, storage, the other shards and the cluster can all take more.
  bool has_room_for_messages() const;
  bool is_backlog_full() const { return live_backlog() > pause_level_; }
  // It has yet to deliver many of the messages from storage that this one has.
  bool is_another_shard_behind() const;
  // Whether one that has this backlog, and may pause nobody, can be given more.
  bool has_room_for_bystander(std::size_t backlog) const;
  // The same for a subscriber whose publishers are on other brokers.
  bool has_room_for_remote(std::size_t backlog) const;
  core::Refusal check_room_for_subscription() const;
  core::Refusal check_room_for_listing() const;
  // For a message that is to wait for storage.
  core::Refusal check_room_for_unwritten(std::size_t bytes) const;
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
  enum class Shortage : std::uint8_t {
    kInput,
    kAllBacklogs,
    kLiveBacklogs,  // Publishers are paused.
    kStoredOutput,  // Jobs and replays wait.
  };
  struct Use {
    std::size_t input = 0;
    std::size_t backlog = 0;
    std::size_t stored_output = 0;
    std::size_t unwritten = 0;
    std::size_t blocked = 0;
    std::uint64_t unblockings = 0;
    std::size_t subscriptions = 0;
    std::uint64_t least_released = UINT64_MAX;
  };
  struct Holder {
    Shortage shortage;
    std::pair<int, std::int64_t> rank;  // The highest is cut first.
    std::size_t bytes;
    core::ClientId id;
    bool is_due = true;  // If not, it soon will be, and no smaller one is cut in its place.
  };
  using FindHolders = std::function<std::vector<Holder>(MemoryGuard&)>;

  std::size_t own_input() const;
  std::size_t excess_held_input() const;
  std::size_t total_backlog() const;
  std::size_t live_backlog() const;
  std::size_t own_subscriptions() const;
  std::size_t spare() const;
  std::size_t excess(Shortage shortage) const;
  bool are_readers_in_the_way() const;
  void watch_blocked();
  void relieve_input();
  void resume_stalled();
  void tick();

  // On the first shard, so that two shards do not both cut for the same excess.
  void watch_readers();
  void relieve(FindHolders find);
  // Returns whether it cut any.
  bool cut(Shortage shortage, const std::vector<Holder>& holders, std::size_t wanted);

  std::vector<Holder> input_holders() const;
  std::vector<Holder> backlog_holders() const;
  std::vector<Holder> stalled_readers(bool slow_ones_too);

  Shard& shard_;
  const core::Limits& limits_;
  const std::size_t pause_level_;
  const std::size_t resume_level_;
  const std::size_t input_share_;
  const std::size_t held_input_share_;
  Use others_;
  std::size_t unfinished_ = 0;
  std::size_t sessions_ = 0;
  std::size_t stuck_ = 0;  // Blocked publishes, once none has gone on for a while.
  std::uint64_t unblockings_ = 0;
  std::optional<std::chrono::steady_clock::time_point> blocked_since_;
  std::vector<core::ClientId> stalled_;
  std::size_t ticks_stalled_ = 0;
  ReaderWatch readers_;
  net::Timer timer_;

  // Only the first shard uses these.
  bool is_watching_ = false;
  bool is_pause_too_long_ = false;
  bool relieving_ = false;
  unsigned cuts_in_a_row_ = 0;
};

}  // namespace holler::server
