#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "broker/store/damage.h"
#include "broker/store/job_store.h"
#include "broker/store/postgres/client/connection.h"

namespace holler::postgres {

// The changes that other brokers are told of after the commit.
struct Notifications {
  bool catalog = false;
  bool history = false;
  std::set<store::QueueId> queues;  // These may have jobs to claim.
};

// A row of catalog_changes, from which other brokers learn what to read again. It names a queue, or
// a definition that was added, or neither for any other change.
struct CatalogChange {
  store::QueueId queue = 0;
  store::NamespaceId namespace_id = store::kDefaultNamespace;
  std::string_view definition_key;
};

// A session is one registration of a broker in the store; after any error the broker starts a new
// one. This is the state that all parts of the store share. The store owns it.
struct StoreContext {
  // A broker that is further behind than this reads the whole catalog.
  static constexpr std::int64_t kCatalogVersionsKept = 1000;

  // Call it before any change to namespaces, queues, patterns, definitions or history rules.
  void change_catalog(const CatalogChange& change = {}) {
    connection.lock_exclusive();
    if (!std::exchange(notifications.catalog, true)) {
      constexpr auto kBump = "UPDATE catalog_version SET version = version + 1 RETURNING version";
      const std::int64_t version = connection.query(kBump).number();
      // Otherwise the engine has yet to read other brokers' changes.
      if (version == catalog_version + 1) catalog_version = version;
      connection.send("DELETE FROM catalog_changes WHERE version <= $1",
                      version - kCatalogVersionsKept);
    }
    connection.send(R"(
INSERT INTO catalog_changes
SELECT version, $1, $2, CASE $3 WHEN '' THEN $3 ELSE sha256($3) END FROM catalog_version
ON CONFLICT DO NOTHING)",
                    change.queue, change.namespace_id, change.definition_key);
  }

  // Logs that something was moved to the table `damaged`.
  void warn_of_damage(const std::string& origin) const {
    if (warn) warn(store::damage_warning(origin));
  }

  Connection connection;
  std::function<void(std::string_view)> warn;  // May be empty.
  std::int64_t session_id = 0;                 // Its row in `brokers`, and the holder of its jobs.
  std::int64_t catalog_version = 0;            // The one that the engine has.
  std::int64_t epoch = 0;                      // Of the store, when this session began.

  // The rest belongs to the current transaction.
  Notifications notifications;
  // Set when a confirmation depends on what the transaction has read. A commit whose wait for a
  // standby was interrupted is visible although no standby has it, so this transaction must wait
  // for the standbys too, even if it changes nothing.
  bool must_await_standbys = false;
};

}  // namespace holler::postgres
