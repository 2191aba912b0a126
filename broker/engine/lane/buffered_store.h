#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "broker/engine/api/types.h"
#include "broker/engine/lane/catalog_changes.h"
#include "broker/engine/lane/namespace_ids.h"
#include "broker/engine/lane/promised_room.h"

namespace holler::engine {

// The lock that a thread holds while it runs the engine.
class EngineLock {
 public:
  virtual void release() = 0;
  virtual void acquire() = 0;

 protected:
  ~EngineLock() = default;
};

Error store_unavailable();

// A store that is opened on first use, with a buffer that passes changes on in batches. Messages in
// the buffer are not copied, so they must last until flush() or commit().
//
// The durable store is called with the engine's lock released, so the memory lane may run during
// any function here that reaches it. That lane may itself use only the const functions, changes()
// and define().
class BufferedStore {
 public:
  using Opener = std::function<std::unique_ptr<store::Store>()>;

  // An estimate of what a store adds to each job or kept message.
  static constexpr std::size_t kRowBytes = 64;

  struct QueueCounts {
    Counts counts;
    std::optional<Time> oldest;
  };
  using AllCounts = std::unordered_map<QueueId, QueueCounts>;  // Empty queues are left out.

  // `lock` may be null.
  BufferedStore(Opener opener, const Time& now, bool is_durable, EngineLock* lock,
                core::NamespaceTable& namespaces)
      : opener_(std::move(opener)),
        now_(now),
        is_durable_(is_durable),
        lock_(lock),
        namespace_ids_(namespaces) {}

  Refusal open();
  bool is_open() const { return store_ != nullptr; }
  // Why it is not in use, if its disk has failed or its database is away.
  const Refusal& failure() const { return failure_; }
  void set_failure(Refusal failure);
  bool is_usable() const { return is_open() && !failure_; }

  // Whether other brokers use the store too.
  bool is_shared() const { return shared_ != nullptr; }
  store::SharedStore& shared() { return *shared_; }
  // Before a decision that rests on a count: other brokers cannot change it until the commit.
  void lock_out_others();

  // Flushes the buffer, and returns work(store).
  decltype(auto) call(const auto& work) {
    flush();
    return unlocked([&]() -> decltype(auto) { return work(*store_); });
  }

  NamespaceIds& namespace_ids() { return namespace_ids_; }
  // Counts the calls to the store that have returned. If it is unchanged, the same one still runs.
  std::uint64_t calls_finished() const { return calls_finished_; }

  // The room that a message takes in so many queues.
  static std::size_t room_for(std::size_t size, std::size_t copies);
  bool has_room(std::size_t bytes);
  // For messages that wait for the durable lane's commit, and those that other brokers have
  // offered.
  PromisedRoom& reserved() { return reserved_; }
  PromisedRoom& offered() { return offered_; }
  // What counts toward the namespace's cap. The store is asked once, and what is added is counted
  // here until forget_sizes().
  std::size_t bytes_in(NamespaceIndex ns);
  void count(NamespaceIndex ns, std::size_t bytes);
  void forget_sizes() {
    sizes_.clear();
    total_size_.reset();
  }
  // As HistoryStore::is_at_count().
  bool is_at_count(NamespaceIndex ns, std::string_view topic);
  // How much the store has grown since it was smallest, in the time for which it has had no room.
  std::size_t growth_while_full();
  // The size from which a namespace's growth past its cap is measured. It is the cap, unless the
  // namespace has been above that all along, as when the cap was lowered.
  std::size_t full_level(const core::Namespace& ns, std::size_t cap, std::size_t used);

  void append(NamespaceIndex ns, const store::NewJob& job);
  // Its error is copied.
  void settle(Settlement settlement);
  // Adds the message to history, and returns its seq.
  std::uint64_t keep(NamespaceIndex ns, const OwnedMessage& message);
  // The same for a shared store, which chooses the seq only when the buffer is flushed.
  void keep_in_feed(NamespaceIndex ns, const OwnedMessage& message, std::string note);
  // The seq of the last such message. Its first call in a transaction asks the store.
  std::uint64_t last_seq_in_feed();
  std::uint64_t feed_append_count() const { return feed_append_count_; }
  void flush();
  void flush_if_large();

  store::JobStore::Claim claim(QueueId queue, Amount most);
  std::vector<Job> peek(QueueId queue, Amount most);
  // Empty if the held job is damaged.
  std::optional<Job> read(QueueId queue, JobId job);
  Counts counts(QueueId queue);
  // All its jobs, and their payload bytes if the store counts those.
  Amount size(QueueId queue);
  // The same without a flush, so jobs that were just settled still count.
  Amount size_at_most(QueueId queue);
  // For a change that did not go through the functions above.
  void note_change(QueueId queue);
  // For a queue that has been dropped.
  void forget(QueueId queue) { changed_.erase(queue); }

  AllCounts all_counts();
  // As of the last commit. Null if they are not known.
  const AllCounts* last_counts() const { return last_counts_ ? &*last_counts_ : nullptr; }

  bool remembers(NamespaceIndex ns, std::string_view id);
  // False if there is no room for more ids.
  bool has_room_for_id();
  std::size_t id_bytes() const { return store_ ? store_->id_bytes() : 0; }
  void set_ids_may_grow(bool may_grow) { ids_may_grow_ = may_grow; }
  void remember(NamespaceIndex ns, std::string_view id, Time until);

  // Changes to the catalog. Only a durable store that works records them.
  enum class Change : std::uint8_t { kAddition, kRemoval };
  void change_catalog(Change change, const std::function<void(store::Store&)>& write);
  void define(NamespaceIndex ns, Definition definition);
  // While the catalog is made to match the store, its changes are not written back.
  void set_syncing(bool syncing) { is_syncing_ = syncing; }
  bool is_syncing() const { return is_syncing_; }
  CatalogChanges& changes() { return changes_; }
  const CatalogChanges& changes() const { return changes_; }
  // Whether changes to the catalog are written to this store now.
  bool records_catalog() const { return is_durable_ && is_usable() && !is_syncing_; }

  // False if there was nothing to commit.
  bool commit();
  void roll_back();
  // Once the catalog matches the store again after a rollback.
  void forget_catalog_changes();

 private:
  // Consecutive messages of `kept_`.
  struct KeptRun {
    NamespaceIndex ns = kRootNamespace;
    std::size_t count = 0;
  };
  using Definitions = std::vector<std::pair<NamespaceIndex, Definition>>;

  class Unlock {
   public:
    Unlock(BufferedStore& store, bool is_wanted)
        : store_(store), lock_(is_wanted ? store.lock_ : nullptr) {
      if (lock_ != nullptr) lock_->release();
    }
    Unlock(const Unlock&) = delete;
    Unlock& operator=(const Unlock&) = delete;
    ~Unlock() {
      if (lock_ != nullptr) lock_->acquire();
      ++store_.calls_finished_;
    }

   private:
    BufferedStore& store_;
    EngineLock* lock_;
  };

  decltype(auto) unlocked(const auto& work, bool may_block = true) {
    const Unlock unlock(*this, may_block);
    try {
      return work();
    } catch (const StoreError& error) {
      // The store in memory fails only when the process is out of memory, and is never rolled back.
      if (!is_durable_) throw std::runtime_error(error.what());
      throw;
    }
  }
  // For calls that are made for each message, and that a local store answers from memory.
  decltype(auto) quick(const auto& work) { return unlocked(work, is_shared()); }
  void add_kept(NamespaceIndex ns, const OwnedMessage& message);
  void write_kept();
  void write_definitions(Definitions definitions);
  void clear_buffer();

  Opener opener_;
  const Time& now_;
  const bool is_durable_;
  EngineLock* const lock_;
  NamespaceIds namespace_ids_;
  std::unique_ptr<store::Store> store_;
  store::SharedStore* shared_ = nullptr;
  Refusal failure_;
  bool is_syncing_ = false;
  CatalogChanges changes_;

  std::vector<store::NewJob> appends_;
  std::vector<Settlement> settlements_;
  std::list<std::string> errors_;  // Those of `settlements_`.
  std::vector<const OwnedMessage*> kept_;
  std::vector<KeptRun> kept_runs_;
  std::vector<std::string> notes_;
  Definitions definitions_;
  std::unordered_map<QueueId, Amount> appended_to_;
  std::size_t buffered_bytes_ = 0;
  PromisedRoom reserved_;
  PromisedRoom offered_;
  std::map<NamespaceIndex, std::size_t> sizes_;
  std::optional<std::size_t> total_size_;  // Of the whole store, and kept as sizes_ are.
  std::size_t least_size_while_full_ = SIZE_MAX;
  struct FullLevel {
    std::size_t bytes;
    std::uint64_t size_cap_changes;  // As the namespace had them then.
  };
  std::map<NamespaceIndex, FullLevel> full_levels_;
  std::uint64_t feed_append_count_ = 0;
  std::optional<std::uint64_t> feed_seq_offset_;  // From that count to seq, in this transaction.
  std::uint64_t calls_finished_ = 0;

  std::optional<AllCounts> last_counts_;
  std::optional<AllCounts> listed_counts_;  // Read in this transaction, which may yet be undone.
  std::unordered_set<QueueId> changed_;
  bool ids_may_grow_ = true;
};

}  // namespace holler::engine
