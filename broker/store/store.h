#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "broker/store/history_store.h"
#include "broker/store/job_store.h"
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

// Where queues and history live. One thread uses it at a time. Changes are seen at once by later
// calls, and become durable together at commit().
class Store {
 public:
  virtual ~Store() = default;

  virtual JobStore& jobs() = 0;
  virtual HistoryStore& history() = 0;
  // Null if no other broker can use it.
  virtual SharedStore* sharing() { return nullptr; }

  // Returns once the changes are synced. If there are none, it costs nothing and returns false.
  virtual bool commit() = 0;
  // Returns to the last commit, with the jobs that were held then. History readers are void.
  virtual void rollback() = 0;

  // Whether `bytes` more may be appended, on top of what has been since the last commit. While it
  // says no, there is still room to claim, settle, purge and trim. Cheap enough for each message.
  virtual bool has_room(std::size_t bytes) = 0;

  // Does some milliseconds of cleaning: dropped queues, old ids and history, and returning space.
  // Called about once a second, and again after the next commit if it returns true.
  virtual bool tidy(Time now) = 0;

  virtual std::unique_ptr<Backup> start_backup() = 0;

  // How many stored messages failed their checksum and were set aside.
  virtual std::uint64_t damaged_count() = 0;
};

}  // namespace holler::store
