#pragma once

#include <cstdint>

#include "broker/store/postgres/connection.h"
#include "broker/store/postgres/open.h"

// An epoch is a stretch of time in which the store cannot have become older. One begins when the
// store is made, when the server has started or changed its timeline, and when a dump is restored.
// Then seq and all ids jump to the clock, past whatever the store may have given out and forgotten.
// A server that was restarted cannot be told from a copy of its files, so it gets a jump too. So
// does a broker that starts: it remembers nothing, and a snapshot or a copied database leaves no
// sign.
namespace holler::postgres {

// Names a commit. Each one that writes leaves its mark in `last_commits`, so a store that has a
// lower number for the writer has lost it.
struct CommitMark {
  std::int64_t writer = 0;  // Chosen at random when a broker starts.
  std::int64_t number = 0;
};

// What a broker remembers of the store from one session to the next. All is 0 before the first.
struct KnownStore {
  std::int64_t id = 0;
  std::int64_t epoch = 0;
  std::int64_t newest_seq = 0;
  bool was_synchronous = false;  // Its server waited for a standby.
  CommitMark own_commit;         // The last that succeeded.
  CommitMark other_commit;       // The latest that it saw of a broker that may not come back.
};

// Makes the jump and begins the epoch that are due. Returns what there is to know after the commit.
KnownStore enter_epoch(Connection& connection, const KnownStore& known, const Options& options);

// Makes the transaction fail unless the store is whole and still in this epoch.
void check_epoch(Connection& connection, std::int64_t epoch);

// The last statement of a transaction. It checks the epoch, and leaves the mark if anything was
// written. With `await_standbys` it always does, so that the commit returns only when the
// synchronous standbys have all that it has read.
void mark_commit(Connection& connection, std::int64_t epoch, CommitMark mark, bool await_standbys);

}  // namespace holler::postgres
