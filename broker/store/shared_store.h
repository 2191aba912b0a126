#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "broker/store/job_store.h"

namespace holler::store {

// How the catalog differs from an earlier version.
struct CatalogDiff {
  std::set<QueueId> queue_ids;          // These were created, changed or dropped.
  std::vector<QueueRecord> queues;      // Those of them that exist now.
  std::vector<Definition> definitions;  // These were added.
  bool has_others = false;  // A definition was removed, or namespaces or rules have changed.
};

// The extra interface of a Store that several brokers use. The catalog is its namespaces, queues,
// patterns, definitions and history rules. Jobs are held for a session, and go to others when that
// ends.
class SharedStore {
 public:
  // What has happened since the last poll().
  struct Changes {
    // Why there is no session. Between any two sessions it is set at least once, or leave() is
    // called.
    std::optional<std::string> disconnect_reason;
    bool catalog = false;          // Another broker has changed the catalog.
    bool history = false;          // The HistoryFeed may have more.
    bool peers_advanced = false;   // all_applied() may now be true for a later version.
    std::vector<QueueId> changed;  // Queues that others have given jobs to claim.
    // Once a second: all queues that have jobs which nobody holds.
    std::vector<QueueId> with_unclaimed_jobs;
  };

  // This broker's consumers of one queue.
  struct OwnUsage {
    QueueId queue = 0;
    std::size_t consumers = 0;
    bool is_exclusive = false;
  };

  // How the other brokers use a queue.
  struct Usage {
    std::size_t consumers = 0;  // Of all other sessions that are alive.
    bool is_exclusive = false;  // One of those has the queue to itself.
    // By the database's clock, since any broker (this one too) last reported on the queue or had
    // consumers on it. It may be too short, but never too long. Empty if none has ever reported.
    std::optional<Duration> idle;
    // A session that used it in the last 15 s has ended. Its consumers may come back with a new
    // one.
    bool has_lost_broker = false;
  };

  virtual ~SharedStore() = default;

  // `wake` is called on any thread when poll() has something to do.
  virtual void listen(std::function<void()> wake) = 0;
  // Called before each transaction, and waits for nothing. It tells the others that the catalog, as
  // it was read or written up to the last commit, is in effect here.
  virtual Changes poll(Time now) = 0;
  // Ends the session, after any StoreError. A new one is opened in the background.
  virtual void leave() = 0;

  // Takes the exclusive lock, which one broker at a time holds, until the commit.
  virtual void lock_exclusive() = 0;
  // Takes that lock too. If it returns true, others have changed the catalog, and it must be read
  // again.
  virtual bool lock_catalog() = 0;
  // It rises with each transaction that changes the catalog.
  virtual std::int64_t catalog_version() const = 0;
  // After lock_catalog(). Nothing if the store no longer knows, and all must be read.
  virtual std::optional<CatalogDiff> catalog_changes(std::int64_t since) = 0;
  // Whether that version is in effect on every other broker that is connected.
  virtual bool all_applied(std::int64_t version) const = 0;

  // JobStore::remembers() may be asked about these in this transaction. It looks up all at once.
  // Each call adds to those of earlier calls.
  virtual void expect_ids(std::vector<std::string> ids,
                          NamespaceId namespace_id = kDefaultNamespace) = 0;

  // Replaces what this session has reported for these queues, and counts as a use of each. It is
  // part of the current transaction, waits for no other broker, and passes over a queue that no
  // longer exists. A new session starts with no consumers. At most one round trip for them all.
  virtual void report_usage(std::span<const OwnUsage> queues) = 0;
  // What others have committed by now, in one round trip. To decide anything by it, take
  // lock_exclusive() first.
  virtual Usage usage(QueueId queue) = 0;
  // Of the payloads that other sessions hold. Its time grows with the number of those jobs.
  virtual std::uint64_t bytes_held_by_others(QueueId queue) = 0;
  // For listings: the other live sessions' consumers, for each queue that has any. One round trip.
  virtual std::unordered_map<QueueId, std::size_t> other_consumers() = 0;
};

}  // namespace holler::store
