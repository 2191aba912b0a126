#pragma once

#include <libpq-fe.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "broker/store/postgres/client/probe.h"
#include "broker/store/postgres/client/server_clock.h"
#include "broker/store/postgres/client/values.h"
#include "broker/store/store.h"

namespace holler::postgres {

// There is no connection, or a statement has failed for a transient reason.
class Unavailable : public store::StoreError {
 public:
  using StoreError::StoreError;
};

// Throws a StoreError which says that nothing was stored.
[[noreturn]] inline void fail(const std::string& why) {
  throw store::StoreError(store::StoreError::Kind::kUndone, why);
}

// A connection to PostgreSQL, used by one thread at a time, in the schema `holler`. Failures are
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

  // A connection's process on the server. A pid alone may be used again.
  struct Backend {
    std::int64_t pid = 0;
    std::int64_t started = 0;  // In microseconds since 1970.
  };

  Connection() = default;  // Every statement fails until adopt().
  explicit Connection(const Options& options);

  bool is_open() const { return handle_ != nullptr; }
  void close();
  // Takes over the other's link to the server, but keeps its own clock and cancel condition.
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
    std::vector<Parameter> parameters;
    parameters.reserve(sizeof...(arguments));
    (add_parameters(parameters, arguments), ...);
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
  // times in arguments and results are converted, and those for an array need server_time(). Call
  // it between transactions.
  void set_time(core::Time now) { clock_.set_own_time(now); }
  std::int64_t server_time(core::Time time);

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
  template <class Value>
  void add_parameters(std::vector<Parameter>& to, const Value& value) {
    if constexpr (std::integral<Value>) {
      to.emplace_back(static_cast<std::int64_t>(value));
    } else if constexpr (std::convertible_to<Value, core::Duration>) {
      to.emplace_back(core::Duration(value).count());
    } else if constexpr (std::convertible_to<Value, core::Time>) {
      to.emplace_back(server_time(value));
    } else if constexpr (requires { value.arrays; }) {
      std::apply([&](const auto&... column) { (to.emplace_back(column), ...); }, value.arrays);
    } else {
      to.emplace_back(value);
    }
  }

  void begin();
  void prepare_to_send();
  void send_encoded(std::string_view sql, std::span<const Parameter> parameters);
  void send_plain(const char* sql);
  // Both wait for all that was sent. The first returns the last result that has columns.
  Result finish();
  std::vector<Result> collect(const std::function<void()>& while_waiting = {});

  void wait_for_server(const std::function<void()>& while_waiting);
  void check(int succeeded);
  [[noreturn]] void disconnect(std::string_view why);

  // Set by libpq's notice receiver, so it must not move.
  std::unique_ptr<bool> was_wait_cancelled_ = std::make_unique<bool>(false);
  ConnectionHandle handle_{nullptr, PQfinish};
  Options options_;
  std::function<bool()> should_cancel_;

  std::unordered_map<std::string, std::string> prepared_;  // The name of each, by its text.
  std::uint64_t last_statement_number_ = 0;
  std::size_t pipelined_count_ = 0;
  std::size_t pipelined_bytes_ = 0;
  std::optional<std::chrono::steady_clock::time_point> last_large_transfer_;
  bool in_transaction_ = false;
  bool has_exclusive_lock_ = false;
  bool is_committing_ = false;
  ServerClock clock_;
};

}  // namespace holler::postgres
