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

// Turns one loop's accepted sockets into streams. A TLS handshake has a deadline, and only so many
// run at once, because each takes tens of kilobytes for a peer that nobody knows yet.
class Handshakes {
 public:
  using OnReady = std::function<void(Stream)>;
  using OnFailure = std::function<void(std::string_view peer, std::string_view reason)>;

  // Those that run at once take at most `memory`.
  Handshakes(Loop& loop, core::Duration deadline, std::size_t memory, OnFailure on_failure);
  ~Handshakes();

  // Without `tls`, it calls `on_ready` at once.
  void start(Descriptor socket, const std::optional<Address>& proxied_for, const TlsContext* tls,
             OnReady on_ready);
  void abandon_all();

 private:
  using Clock = std::chrono::steady_clock;
  struct Attempt;
  using Attempts = std::list<Attempt>;

  void on_first_bytes(Attempt& attempt);
  void run_waiting();
  Attempt& take_next();
  void on_outcome(Attempt& attempt, short what);
  void sweep();
  void fail(Attempts& list, Attempt& attempt, std::string_view reason);

  Loop& loop_;
  const core::Duration deadline_;
  const std::size_t most_running_;
  OnFailure on_failure_;
  // An attempt passes through these in order, and each has its oldest first.
  Attempts silent_;
  Attempts waiting_;
  Attempts running_;
  // Those of `waiting_` by address, each with its oldest first.
  std::map<std::string, std::deque<Attempt*>> waiting_by_source_;
  std::string last_source_;
  Timer sweeper_;
};

}  // namespace holler::net
