#pragma once

#include <libpq-fe.h>

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "broker/core/message/owned_message.h"
#include "broker/store/postgres/client/probe.h"
#include "broker/store/postgres/client/server_clock.h"
#include "broker/store/store.h"

namespace holler::postgres {

// There is no connection, or a statement has failed for a transient reason.
class Unavailable : public store::StoreError {
 public:
  using StoreError::StoreError;
};

// The rows of one statement.
class Result {
 public:
  Result() = default;
  Result(PGresult* handle, core::Duration skew) : handle_(handle, PQclear), skew_(skew) {}

  const PGresult* handle() const { return handle_.get(); }

  int size() const { return PQntuples(handle_.get()); }
  bool is_null(int row, int column) const { return PQgetisnull(handle_.get(), row, column) != 0; }
  // Of a boolean, or an integer of any width; 0 for NULL. A sum() needs a cast to bigint.
  std::int64_t number(int row = 0, int column = 0) const;
  core::Duration duration(int row, int column) const { return core::Duration(number(row, column)); }
  core::Time time(int row, int column) const { return core::Time(duration(row, column) - skew_); }
  std::string_view bytes(int row, int column) const;
  std::string text(int row, int column) const { return std::string(bytes(row, column)); }

 private:
  std::unique_ptr<PGresult, void (*)(PGresult*)> handle_{nullptr, PQclear};
  core::Duration skew_{0};
};

// An argument of type bigint[] (Numbers) or bytea[] (Blobs), for unnest() and ANY().
template <class Element>
class Array {
 public:
  void add(Element element);
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const std::string& encoded() const { return encoded_; }

 private:
  std::string encoded_;
  std::size_t size_ = 0;
};
using Numbers = Array<std::int64_t>;
using Blobs = Array<std::string_view>;

// One session with PostgreSQL, used by one thread at a time, in the schema `holler`. Failures are
// thrown as store::StoreError, and after one only rollback() or adopt() may be called.
//
// Statements are prepared at their first use, and pipelined. Arguments fill $1, $2 and so on.
// Integers, durations and times (in milliseconds) are bigint, and strings are bytea.
class Connection {
 public:
  struct Options {
    std::string url;
    // The server cancels a statement after this long, and the client stops waiting soon after.
    core::Duration timeout = std::chrono::seconds(12);
    // The server ends a session that leaves a transaction open for this long.
    core::Duration idle_timeout = std::chrono::seconds(5);
    bool autocommit = false;  // Otherwise the first statement begins a transaction.
  };
  struct Notification {
    std::string payload;
    bool is_own = false;
  };

  // A session's process on the server. A pid alone may be used again.
  struct Backend {
    std::int64_t pid = 0;
    std::int64_t started = 0;  // In microseconds since 1970.
  };

  Connection() = default;  // Every statement fails until adopt().
  explicit Connection(const Options& options);

  bool is_open() const { return handle_ != nullptr; }
  void close();
  // Takes over the other's server session, but keeps its own clock and cancel condition.
  void adopt(Connection other);
  // Polled ten times a second while waiting for the server. If it returns true, the wait fails.
  void cancel_when(std::function<bool()> condition) { should_cancel_ = std::move(condition); }

  // Waits for this statement, and so for all before it.
  template <class... Arguments>
  Result query(std::string_view sql, const Arguments&... arguments) {
    send(sql, arguments...);
    return finish();
  }
  // Does not wait, so its failure is thrown by a later call.
  template <class... Arguments>
  void send(std::string_view sql, const Arguments&... arguments) {
    prepare_to_send();
    const std::array<Parameter, sizeof...(Arguments)> parameters{encode(arguments)...};
    send_encoded(sql, parameters);
  }
  // Runs any number of statements without arguments. Calls `while_waiting` ten times a second.
  void execute(const std::string& script, const std::function<void()>& while_waiting = {});
  // Changes Options::timeout. A rollback undoes the change on the server.
  void set_timeout(core::Duration timeout);
  core::Duration timeout() const { return options_.timeout; }

  bool in_transaction() const { return in_transaction_; }
  // Returns whether anything was written, once the synchronous standbys have it. Only this throws
  // StoreError::Kind::kUnknown.
  bool commit();
  // Closes the connection if it cannot.
  void rollback();

  // Takes the exclusive lock, an advisory lock that all brokers of the store share, until the
  // transaction ends. Changes that need one order across brokers take it first. A transaction that
  // has it never waits for another lock, and others wait only for that one, so none can deadlock.
  void lock_exclusive();
  bool has_exclusive_lock() const { return has_exclusive_lock_; }

  // Times are stored by the database's clock, and `now` is the caller's. From the first call on,
  // times in arguments and results are converted, and those for an array need stored(). Call it
  // between transactions.
  void set_time(core::Time now) { clock_.set_own_time(now); }
  std::int64_t stored(core::Time time);

  Backend backend();
  // libpq's buffers grow to the largest statement and row, and only closing frees them. This is
  // when the last large one passed, if any has.
  std::optional<std::chrono::steady_clock::time_point> last_large_transfer() const {
    return last_large_transfer_;
  }

  int socket() const { return PQsocket(handle_.get()); }
  // Does not wait.
  std::vector<Notification> take_notifications();

 private:
  struct Parameter {
    Oid type = 0;
    std::string own;
    std::string_view borrowed;
  };

  static Parameter encode_number(std::int64_t value);
  static Parameter encode(std::integral auto value) {
    return encode_number(static_cast<std::int64_t>(value));
  }
  static Parameter encode(core::Duration value) { return encode_number(value.count()); }
  Parameter encode(core::Time value) { return encode_number(stored(value)); }
  static Parameter encode(std::string_view value);
  static Parameter encode(const Numbers& values);
  static Parameter encode(const Blobs& values);

  void begin();
  void prepare_to_send();
  void send_encoded(std::string_view sql, std::span<const Parameter> parameters);
  void send_plain(const char* sql);
  Result finish();
  std::vector<Result> collect(const std::function<void()>& while_waiting = {});
  Result next_result(const std::function<void()>& while_waiting);
  void wait_for_server(const std::function<void()>& while_waiting);
  void check(int succeeded);
  [[noreturn]] void disconnect(std::string_view why);

  // Set by libpq's notice receiver, so it must not move.
  std::unique_ptr<bool> was_wait_cancelled_ = std::make_unique<bool>(false);
  ConnectionHandle handle_{nullptr, PQfinish};
  Options options_;
  std::function<bool()> should_cancel_;

  std::unordered_map<std::string, std::string> prepared_;  // The name of each, by its text.
  std::uint64_t last_name_ = 0;
  std::size_t pipelined_ = 0;
  std::size_t pipelined_bytes_ = 0;
  std::optional<std::chrono::steady_clock::time_point> last_large_transfer_;
  bool in_transaction_ = false;
  bool has_exclusive_lock_ = false;
  bool committing_ = false;
  ServerClock clock_;
};

}  // namespace holler::postgres
