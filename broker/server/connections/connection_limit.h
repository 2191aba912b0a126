#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/core/message/delivery.h"

namespace holler::server {

// Counts connections against --max-connections, and chooses which one without a login is evicted to
// make room: the oldest one from the address that has the most. Any thread may call it.
//
// The cap counts only admitted connections, which are those that have rights. A few more may be
// open, so that a new client can always log in, send a health check, or be told that the broker is
// full.
class ConnectionLimit {
 public:
  static constexpr std::size_t kMaxBeyondCap = 256;

  enum class Status : std::uint8_t {
    kPending,    // It has no rights yet.
    kAnonymous,  // It has the anonymous rights of a broker that has users.
    kLoggedIn,   // It has logged in, or the broker has no users. It is never evicted.
  };

  // What to close: the client, or until there is one, the socket.
  struct Location {
    std::size_t shard = 0;
    int socket = -1;
    core::ClientId client = 0;
  };

  // A connection to evict. Its shard calls locate() and closes it.
  struct Victim {
    std::size_t shard;
    std::uint64_t serial;
  };

  // Counts a connection for as long as it lasts.
  class Slot {
   public:
    Slot() = default;
    Slot(Slot&& other) noexcept { *this = std::move(other); }
    Slot& operator=(Slot&& other) noexcept;
    ~Slot();

    Status status() const { return status_; }

   private:
    friend class ConnectionLimit;

    ConnectionLimit* limit_ = nullptr;
    std::uint64_t serial_ : 56 = 0;  // Packed, since every connection has a slot.
    Status status_ : 8 = Status::kPending;
  };

  struct Outcome {
    bool has_room = true;
    std::optional<Victim> victim;
  };

  ConnectionLimit(std::size_t cap, std::function<void(std::string_view)> warn)
      : cap_(cap), warn_(std::move(warn)) {}

  // For a socket that was just accepted. If there is room, `slot` counts it as pending.
  Outcome accept(Slot& slot, const std::string& source, const Location& location);
  // Changes nothing if there is no room. `source` and `location` are not used for kLoggedIn.
  Outcome change(Slot& slot, Status status, const std::string& source, const Location& location);
  // Whether a login would be admitted.
  bool has_room_for_login();
  // Chooses victims when descriptors have run out. The newer half of the candidates stays, since
  // those may be about to log in.
  std::vector<Victim> evict_some();
  // Nothing if it has gone or logged in since.
  std::optional<Location> locate(const Victim& victim);
  // Logs, at most once a minute, that the cap has been reached.
  void warn_full();

 private:
  // Connections of one status, in the order of eviction.
  class EvictionOrder {
   public:
    void add(const std::string& source, std::uint64_t serial);
    // False if it is not there.
    bool remove(const std::string& source, std::uint64_t serial);
    bool empty() const { return size_ == 0; }
    std::size_t size() const { return size_; }
    std::uint64_t first() const { return ranks_.begin()->second; }

   private:
    using Rank = std::pair<std::size_t, std::uint64_t>;
    static Rank rank_of(const std::set<std::uint64_t>& serials) {
      return {SIZE_MAX - serials.size(), *serials.begin()};
    }

    std::map<std::string, std::set<std::uint64_t>> by_source_;
    std::set<Rank> ranks_;
    std::size_t size_ = 0;
  };

  struct Record {
    std::string source;
    Location location;
  };

  EvictionOrder& eviction_order(Status status) {
    return status == Status::kPending ? pending_ : anonymous_;
  }
  std::optional<Victim> evict(EvictionOrder& order);
  void assign_serial(Slot& slot) { slot.serial_ = ++last_serial_ & (UINT64_MAX >> 8U); }
  // False if it had been chosen for eviction.
  bool remove_record(const Slot& slot);
  void release(const Slot& slot);

  const std::size_t cap_;
  const std::function<void(std::string_view)> warn_;
  std::atomic<std::chrono::steady_clock::time_point> next_warning_;
  std::mutex mutex_;
  std::size_t open_count_ = 0;
  std::size_t admitted_count_ = 0;
  std::uint64_t last_serial_ = 0;
  std::map<std::uint64_t, Record> records_;  // Of those that can be evicted.
  EvictionOrder pending_;
  EvictionOrder anonymous_;
};

}  // namespace holler::server
