#pragma once

#include <cstdint>
#include <set>

#include "broker/store/job_store.h"
#include "broker/store/postgres/client/connection.h"

namespace holler::postgres {

// What other brokers should hear of, once it is committed.
struct Notifications {
  bool catalog = false;
  bool history = false;
  std::set<store::QueueId> queues;
};

// A broker's connection for its work, and what the parts of the store know together.
struct Session {
  // Before any change to queues, patterns, definitions or history rules.
  void change_catalog() {
    connection.lock_exclusive();
    if (std::exchange(notifications.catalog, true)) return;
    const std::int64_t version =
        connection.query("UPDATE catalog_version SET version = version + 1 RETURNING version")
            .number();
    // Otherwise there are changes by others that are still to be read.
    if (version == catalog_version + 1) catalog_version = version;
  }

  Connection connection;
  std::int64_t broker = 0;           // Its row in `brokers`, and the holder of its jobs.
  std::int64_t catalog_version = 0;  // The one that the engine has.
  std::int64_t epoch = 0;            // Of the store, when this session began.

  // The rest is of this transaction.
  Notifications notifications;
  // An answer rests on what it has read. A commit whose wait for a standby was cut short is visible
  // although no standby has it, so this transaction must wait too, even if it changes nothing.
  bool must_await_standbys = false;
};

}  // namespace holler::postgres
