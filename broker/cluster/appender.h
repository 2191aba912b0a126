#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>

#include "broker/cluster/entry.h"
#include "broker/cluster/link.h"

namespace holler::cluster {

// Numbers this broker's entries and appends them, in order. It keeps each until Valkey has
// confirmed it, and on a new link appends again those whose outcome is unknown.
class Appender {
 public:
  struct Setup {
    std::uint64_t sender;
    std::size_t stream_cap;  // In bytes, as is the next.
    std::size_t least_stream_cap;
    // The place in the stream where a new link began.
    std::function<void(Position)> on_joined;
    std::function<void(Position, std::size_t bytes)> on_appended;
    std::string reply_key;  // Every entry carries it.
  };

  explicit Appender(Setup setup);

  void attach(Link& link);
  void detach();
  void take(const Value& reply);

  void add(Draft draft);
  // Drops the oldest beyond `capacity`, but never the newest. False if there were none.
  bool shed(std::size_t capacity);
  // An entry without messages tests the link, and lets readers notice a hole before it.
  void probe();
  // For a server whose memory is less than the cap. False if it is as low as it can be.
  bool halve_stream_cap();

  // Of the entries with messages that are not confirmed yet.
  std::size_t weight() const { return weight_; }
  std::size_t stream_cap() const { return setup_.stream_cap; }

 private:
  struct Waiting {
    Stamp stamp;
    Draft draft;
    std::size_t weight;
  };

  void send_more();
  void trim();
  void pop();

  Setup setup_;
  Link* link_ = nullptr;
  std::optional<Position> last_;  // That this link has appended.
  std::deque<Waiting> waiting_;
  std::uint64_t last_number_ = 0;
  std::size_t weight_ = 0;
  std::size_t sent_ = 0;  // The first so many of those waiting.
  std::size_t sent_weight_ = 0;
  std::size_t untrimmed_ = 0;
};

}  // namespace holler::cluster
