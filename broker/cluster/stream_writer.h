#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>

#include "broker/cluster/entry.h"
#include "broker/cluster/valkey/connection.h"

namespace holler::cluster {

// Numbers this broker's entries and appends them to the stream in order. It keeps each until Valkey
// confirms it, and resends the unconfirmed ones on a new connection. Runs on the bridge's thread.
class StreamWriter {
 public:
  using Clock = std::chrono::steady_clock;

  struct Setup {
    std::uint64_t sender;
    std::size_t stream_cap;  // In bytes.
    std::size_t min_stream_cap;
    // Called with the position of the first entry that a new connection appends.
    std::function<void(StreamId)> on_joined;
    std::function<void(StreamId, std::size_t bytes, bool is_read_back)> on_appended;
    // Called when Valkey confirms a heartbeat, with the time at which it was added.
    std::function<void(StreamId, Clock::time_point)> on_heartbeat;
    // Called with the server's maxmemory-policy, if that may evict the stream.
    std::function<void(std::string_view)> on_evicting_server;
    std::string reply_key;  // Every entry carries it.
  };

  explicit StreamWriter(Setup setup);

  void attach(ValkeyConnection& connection);
  void detach();
  void on_reply(const RespValue& reply);

  void add(OutgoingEntry outgoing);
  // Drops the oldest entries beyond `capacity` bytes, but never the newest. False if none went.
  bool drop_oldest(std::size_t capacity);
  // For a heartbeat or a goodbye. It is not counted in memory_bytes(), and so pauses nobody.
  void add_uncounted(OutgoingEntry outgoing);
  // A heartbeat also tests the connection, and lets readers notice a gap before it. Only one may be
  // unconfirmed at a time.
  void add_heartbeat(OutgoingEntry heartbeat);
  bool awaits_heartbeat() const { return heartbeat_number_ != 0; }
  bool is_idle() const { return unconfirmed_.empty(); }
  // For a server with less memory than the cap. False if the cap is at its minimum.
  bool halve_stream_cap();

  // The bytes of unconfirmed entries, not counting those of add_uncounted().
  std::size_t memory_bytes() const { return memory_bytes_; }
  std::size_t stream_cap() const { return setup_.stream_cap; }

 private:
  struct Unconfirmed {
    EntryHeader header;
    OutgoingEntry outgoing;
    std::size_t bytes;
  };

  void send_more();
  void trim();
  void pop();

  Setup setup_;
  ValkeyConnection* connection_ = nullptr;
  std::optional<StreamId> last_id_;  // The last append on this connection.
  std::deque<Unconfirmed> unconfirmed_;
  std::uint64_t last_number_ = 0;
  std::uint64_t heartbeat_number_ = 0;  // Of the one that is unconfirmed, or 0.
  Clock::time_point heartbeat_added_;
  std::size_t memory_bytes_ = 0;
  std::size_t sent_count_ = 0;  // How many of `unconfirmed_` have been sent.
  std::size_t sent_bytes_ = 0;
  std::size_t bytes_since_trim_ = 0;
};

}  // namespace holler::cluster
