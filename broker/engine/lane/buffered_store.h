#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "broker/engine/api/types.h"
#include "broker/engine/lane/catalog_changes.h"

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
  BufferedStore(Opener opener, const Time& now, bool is_durable, EngineLock* lock)
      : opener_(std::move(opener)), now_(now), is_durable_(is_durable), lock_(lock) {}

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

  // Counts the calls to the store that have returned. If it is unchanged, the same one still runs.
  std::uint64_t calls_finished() const { return calls_finished_; }

  // The room that a message takes in so many queues.
  static std::size_t room_for(std::size_t size, std::size_t copies);
  bool has_room(std::size_t bytes);
  // Room that is promised to messages which will be appended later.
  void set_reserved(std::size_t bytes) { reserved_bytes_ = bytes; }
  // The same for messages that other brokers have offered.
  void set_offered(std::size_t bytes) { offered_bytes_ = bytes; }
  // The room that must be there for `bytes`, if the same commit frees some. A full store may grow a
  // little this way, because a result is often somewhat larger than its job.
  std::size_t net_need(std::size_t bytes, std::size_t freed);

  void append(const store::NewJob& job);
  // Its error is copied.
  void settle(Settlement settlement);
  // Adds the message to history, and returns its seq.
  std::uint64_t keep(const OwnedMessage& message);
  // The same for a shared store, which chooses the seq only when the buffer is flushed.
  void keep_in_feed(const OwnedMessage& message, std::string note);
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

  bool remembers(std::string_view id);
  // False if there is no room for more ids.
  bool has_room_for_id();
  std::size_t id_bytes() const { return store_ ? store_->id_bytes() : 0; }
  void set_ids_may_grow(bool may_grow) { ids_may_grow_ = may_grow; }
  void remember(std::string_view id, Time until);

  // Changes to the catalog. Only a durable store that works records them.
  enum class Change : std::uint8_t { kAddition, kRemoval };
  void change_catalog(Change change, const std::function<void(store::Store&)>& write);
  void define(Definition definition);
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
  void clear_buffer();

  Opener opener_;
  const Time& now_;
  const bool is_durable_;
  EngineLock* const lock_;
  std::unique_ptr<store::Store> store_;
  store::SharedStore* shared_ = nullptr;
  Refusal failure_;
  bool is_syncing_ = false;
  CatalogChanges changes_;

  std::vector<store::NewJob> appends_;
  std::vector<Settlement> settlements_;
  std::list<std::string> errors_;  // Those of `settlements_`.
  std::vector<const OwnedMessage*> kept_;
  std::vector<std::string> notes_;
  std::vector<Definition> definitions_;
  std::unordered_map<QueueId, Amount> appended_to_;
  std::size_t buffered_bytes_ = 0;
  std::size_t reserved_bytes_ = 0;
  std::size_t offered_bytes_ = 0;
  std::size_t overdraft_ = 0;  // What net_need() has allowed since there last was room.
  std::uint64_t feed_append_count_ = 0;
  std::optional<std::uint64_t> feed_seq_offset_;  // From that count to seq, in this transaction.
  std::uint64_t calls_finished_ = 0;

  std::optional<AllCounts> last_counts_;
  std::optional<AllCounts> listed_counts_;  // Read in this transaction, which may yet be undone.
  std::unordered_set<QueueId> changed_;
  bool ids_may_grow_ = true;
};

}  // namespace holler::engine
