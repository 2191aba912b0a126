#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "broker/store/history_store.h"
#include "broker/store/job_store.h"
#include "broker/store/key_value_store.h"
#include "broker/store/shared_store.h"

namespace holler::store {

// Any call on a Store or its parts may throw this. what() is a sentence for the operator.
class StoreError : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    kUndone,   // Nothing since the last commit is stored. The store works again after rollback().
    kUnknown,  // The disk failed, and the changes may or may not appear. Use the store no more.
  };

  StoreError(Kind kind, const std::string& text) : std::runtime_error(text), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

// A consistent copy of a store that goes on changing. It must not outlive the store.
class Backup {
 public:
  virtual ~Backup() = default;

  // Called between commits; takes some milliseconds. Returns the next bytes, at most 256 KiB. They
  // are empty while the copy is being made, and there is nothing after the last.
  virtual std::optional<std::string> next() = 0;
};

// Where queues, history and other state live. Any thread may call it, one call at a time. Changes
// are seen at once by later calls, and become durable together at commit().
class Store {
 public:
  virtual ~Store() = default;

  // In the order of their ids, so the default one is first.
  virtual std::vector<Namespace> namespaces() = 0;
  // Returns the id that the name already has, if it has one.
  virtual NamespaceId create_namespace(std::string_view name) = 0;

  virtual JobStore& jobs() = 0;
  virtual HistoryStore& history() = 0;
  // The last value of topics, and the state of sessions that outlast their connections.
  virtual KeyValueStore& retained() = 0;
  virtual KeyValueStore& sessions() = 0;
  // Null if no other broker can use it.
  virtual SharedStore* sharing() { return nullptr; }

  // Returns once the changes are synced. If there are none, it costs nothing and returns false.
  virtual bool commit() = 0;
  // Returns to the last commit, with the jobs that were held then. It invalidates every
  // HistoryReader.
  virtual void rollback() = 0;

  // Whether `bytes` more may be appended, on top of what has been since the last commit. While it
  // says no, there is still room to claim, settle, purge and trim. Cheap enough for each message.
  virtual bool has_room(std::size_t bytes) = 0;
  // About what all of it takes. A shared store may leave out the current transaction.
  virtual std::size_t bytes_used() = 0;
  // About what the namespace's jobs, history and publish ids take, with their rows. A message that
  // jobs share counts once. A local store reads those rows at the first call, and counts from then
  // on. A shared store may leave out the current transaction.
  virtual std::uint64_t bytes_in(NamespaceId namespace_id) = 0;
  // Whether another publish id may be remembered. A store in memory gives ids a limit of their own,
  // and leaves them out of has_room(). No store forgets an id early.
  virtual bool has_room_for_id() { return true; }
  // The memory that those ids took at the last commit.
  virtual std::size_t id_bytes() const { return 0; }

  // Does some milliseconds of cleaning: dropped queues, whatever has expired, and free space.
  // Called about once a second, and again after the next commit if it returns true.
  virtual bool tidy(Time now) = 0;

  // With a name, the copy has that namespace's contents, and no trace of any other.
  virtual std::unique_ptr<Backup> start_backup(
      const std::optional<std::string>& only_namespace = std::nullopt) = 0;

  // How many stored messages failed their checksum and were set aside.
  virtual std::uint64_t damaged_count() = 0;
};

}  // namespace holler::store
