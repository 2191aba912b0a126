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

// What a broker remembers of the store from one session to the next. All is 0 before the first.
struct KnownStore {
  std::int64_t id = 0;
  std::int64_t epoch = 0;
  std::int64_t newest_seq = 0;
  bool was_synchronous = false;  // Its server waited for a standby.
};

// Makes the jump and begins the epoch that are due. Returns what there is to know after the commit.
KnownStore enter_epoch(Connection& connection, const KnownStore& known, const Options& options);

// Makes the transaction fail unless the store is whole and still in this epoch. With
// `await_standbys`, its commit returns only when the synchronous standbys have all that it has
// read.
void check_epoch(Connection& connection, std::int64_t epoch, bool await_standbys);

}  // namespace holler::postgres
