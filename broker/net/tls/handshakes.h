#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "broker/net/events.h"
#include "broker/net/stream.h"

namespace holler::net {

class TlsContext;

// Turns one loop's accepted sockets into streams. A TLS handshake has a deadline, and their number
// is capped, because each takes tens of kilobytes for an unauthenticated peer.
class Handshakes {
 public:
  using OnReady = std::function<void(Stream)>;
  using OnFailure = std::function<void(std::string_view peer, std::string_view reason)>;

  // Concurrent handshakes take at most `memory` bytes.
  Handshakes(Loop& loop, core::Duration deadline, std::size_t memory, OnFailure on_failure);
  ~Handshakes();

  // Without `tls`, it calls `on_ready` at once.
  void start(Descriptor socket, const std::optional<Address>& proxied_for, const TlsContext* tls,
             OnReady on_ready);
  void close_all();

 private:
  using Clock = std::chrono::steady_clock;
  struct Attempt;
  using Attempts = std::list<Attempt>;

  void on_first_bytes(Attempt& attempt);
  void run_waiting();
  Attempt& take_next();
  void on_finished(Attempt& attempt, short what);
  void fail_overdue();
  void fail(Attempts& list, Attempt& attempt, std::string_view reason);

  Loop& loop_;
  const core::Duration deadline_;
  const std::size_t max_running_;
  OnFailure on_failure_;
  // An attempt moves through these lists: before its first byte, waiting for a free slot, and
  // handshaking. Each list has its oldest first.
  Attempts connected_;
  Attempts waiting_;
  Attempts running_;
  // The attempts of `waiting_` by source network, oldest first.
  std::map<std::string, std::deque<Attempt*>> waiting_by_source_;
  std::string last_source_;
  Timer deadline_timer_;
};

}  // namespace holler::net
