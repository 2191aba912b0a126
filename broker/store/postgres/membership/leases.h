#pragma once

#include <chrono>
#include <cstdint>
#include <map>

#include "broker/store/postgres/client/connection.h"

namespace holler::postgres {

// The table `brokers`, in which each session has a lease for as long as it renews `seen`. The
// membership thread owns the instance; the static functions may be called on any thread.
class Leases {
 public:
  // Returns the id of a new session, which is this connection's.
  static std::int64_t begin(Connection& connection, core::Duration lease);
  // Gives a session to this connection, and commits. Throws store::StoreError if it has ended.
  static void move(Connection& connection, std::int64_t session_id);
  // Also ends the session's process, which undoes any transaction that it has left open.
  static void end(Connection& connection, std::int64_t session_id);

  // Ends the other sessions whose leases have run out. Call it about once a second. The server's
  // clock may have been set either way, so this broker must also see that renewals have stopped.
  void end_expired(Connection& connection, std::int64_t own_session_id);

 private:
  struct Renewal {
    std::int64_t seen = 0;  // The column, by the server's clock.
    std::chrono::steady_clock::time_point first_seen_here;
  };

  std::map<std::int64_t, Renewal> renewals_;  // The latest of each session.
};

}  // namespace holler::postgres
