#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "broker/cluster/entry.h"
#include "broker/cluster/link.h"

namespace holler::cluster {

// The last entry that has been seen of each other broker.
class Senders {
 public:
  enum class Verdict : std::uint8_t { kNext, kRepeat, kAfterHole };

  Verdict see(const Stamp& stamp);

 private:
  struct Seen {
    std::uint64_t number;
    std::uint64_t time;
  };

  std::unordered_map<std::uint64_t, Seen> seen_;
  std::uint64_t time_ = 0;
};

// Reads the stream from a cursor, and yields each entry of another broker once, or a gap.
class Follower {
 public:
  struct Setup {
    std::uint64_t own_sender;
    std::size_t max_payload;
    PropertiesCheck are_properties;
    core::Duration longest_wait;
    std::function<void()> on_reading;                            // With the first answer on a link.
    std::function<void(std::shared_ptr<const Entry>)> on_entry;  // Probes too.
    std::function<void(std::string_view cause)> on_gap;
  };

  Follower(net::Loop& loop, Setup setup);

  // `joined` is an entry that this broker has just appended.
  void attach(Link& link, Position joined);
  void detach();
  void take(Value& value);
  void note_own(Position position, std::size_t bytes);

 private:
  void take_entry();
  void accept(std::unique_ptr<Entry> entry);
  void go_on();
  void skip_own();

  const Setup setup_;
  Link* link_ = nullptr;
  std::optional<Position> cursor_;
  std::optional<std::string> run_;  // Of the server that took the entries up to the cursor.
  Senders senders_;
  std::vector<Value> parts_;  // Of the entry that is coming in.
  bool has_answered_ = false;
  bool asked_ = false;
  std::size_t largest_entry_ = core::kMiB;  // Lately.

  std::deque<std::uint64_t> own_;  // The indexes of this broker's entries beyond the cursor.
  std::size_t own_bytes_ = 0;      // Appended since the last look.
  std::uint64_t newest_own_ = 0;
  std::uint64_t due_ = 0;  // The stream had come this far when it was asked.
  net::Timer pause_;
};

}  // namespace holler::cluster
