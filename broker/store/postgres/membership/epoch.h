#pragma once

#include <cstdint>

#include "broker/store/postgres/client/connection.h"
#include "broker/store/postgres/open.h"

// An epoch is a period in which the store cannot have lost commits. A new one begins when the store
// is created, when the server starts or changes its timeline, and when a dump is restored. Then seq
// and all ids jump forward to the current time in microseconds, so that no number that the store
// issued and then lost is issued again.
//
// A restarted server cannot be told from an old copy of its files, so a restart causes a jump too.
// So does the start of a broker, which has no way to detect a snapshot or a copied database.
namespace holler::postgres {

// Identifies a commit. Each commit that writes stores its mark in `last_commits`, so a store with a
// lower number for that writer has lost it.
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
  CommitMark other_commit;       // The latest seen of another broker, which may never reconnect.
};

// Jumps and begins a new epoch if that is needed. The result is valid once the caller commits.
KnownStore enter_epoch(Connection& connection, const KnownStore& known, const Options& options);

// Makes the transaction fail unless the store is whole and still in this epoch.
void check_epoch(Connection& connection, std::int64_t epoch);

// The last statement of a transaction. It checks the epoch, and leaves the mark if anything was
// written. With `await_standbys` it always does, so that the commit returns only when the
// synchronous standbys have all that it has read.
void mark_commit(Connection& connection, std::int64_t epoch, CommitMark mark, bool await_standbys);

}  // namespace holler::postgres
