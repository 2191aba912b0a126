#pragma once

#include <sqlite3.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/message/owned_message.h"
#include "broker/store/sqlite/files/coalescing_vfs.h"

namespace holler::sqlite {

// What one of SQLite's result codes means to an operator. It is the end of a sentence that starts
// "the store PATH".
std::string describe_failure(int result);

class Rows;

// One SQLite connection, used by one thread at a time. Its failures, and those of its statements,
// are thrown as store::StoreError.
class Database {
 public:
  // Creates the file if there is none. `path` may be ":memory:". A null `vfs` is the usual one.
  explicit Database(const std::string& path, std::unique_ptr<CoalescingVfs> vfs = nullptr);
  Database(Database&&) = default;
  Database& operator=(Database&&) = delete;  // It would free the old VFS before its connection.

  // Runs statements once, in the open transaction if there is one. It begins none.
  void execute(const std::string& sql);
  // Runs one statement once, and returns the number that it yields, or 0.
  std::int64_t ask(const std::string& sql);
  // Runs one query once, and calls `visit` with each row.
  void for_each(std::string sql, const std::function<void(const Rows&)>& visit);
  // Reads all of a table and its indexes, or with no name the whole file, and looks for damage.
  bool passes_integrity_check(std::string_view table = {});

  // A Statement that writes calls begin() itself. Each of these does nothing if it is not needed.
  void begin();
  void commit();
  void rollback();
  // Unless the write-ahead log is kept, closing copies it into the main file and deletes it.
  void keep_log_at_close(bool keep) const;

  bool in_transaction() const;

  std::int64_t last_rowid() const;
  // Rises by about the size of what Statements write, which is cheaper to watch than the pages.
  std::size_t bytes_written() const { return bytes_written_; }
  sqlite3* handle() const { return handle_.get(); }
  // `which` is SQLITE_FCNTL_FILE_POINTER, or SQLITE_FCNTL_JOURNAL_POINTER for the log.
  sqlite3_file* file(int which) const;
  // Throws unless `result` is SQLITE_OK.
  void check(int result) const;
  [[noreturn]] void fail(int result) const;
  // `fault` completes "the store PATH".
  [[noreturn]] void refuse(const std::string& fault) const;

 private:
  friend class Statement;

  struct Close {
    void operator()(sqlite3* handle) const;
  };

  std::string path_;
  std::unique_ptr<CoalescingVfs> vfs_;
  std::unique_ptr<sqlite3, Close> handle_;
  std::size_t bytes_written_ = 0;
  // Once the disk has failed, nothing more may be confirmed.
  mutable int fatal_result_ = 0;
};

// The result of a query. Its statement is busy until this is destroyed.
class Rows {
 public:
  Rows(Database& database, sqlite3_stmt* statement) : database_(database), statement_(statement) {}
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows();

  // Moves to the first row, and then to each later one. Not to be called again after false.
  bool next();

  bool is_null(int column) const;
  int column_count() const;
  std::int64_t number(int column) const;
  core::Duration duration(int column) const { return core::Duration(number(column)); }
  core::Time time(int column) const { return core::Time(duration(column)); }
  // Valid until next().
  std::string_view bytes(int column) const;

 private:
  friend class Statement;

  Database& database_;
  sqlite3_stmt* statement_;
};

// SQL that is compiled at its first use and kept. Arguments fill ?1, ?2 and so on: integers,
// durations and times (in milliseconds), and strings. A string is bound as a BLOB and not copied,
// so it must outlive the Rows.
class Statement {
 public:
  Statement(Database& database, std::string sql) : database_(database), sql_(std::move(sql)) {}

  template <class... Arguments>
  Rows query(const Arguments&... arguments) {
    prepare();
    [[maybe_unused]] int index = 0;
    (bind(++index, arguments), ...);
    return Rows(database_, handle_.get());
  }

  // Returns how many rows it changed.
  template <class... Arguments>
  std::int64_t run(const Arguments&... arguments) {
    Rows rows = query(arguments...);
    return finish(rows);
  }

  // The same with the columns of a row as its arguments. The row may be from another database.
  void run_with_row(const Rows& row);

  // The first column of the first row; empty if there is no row, or it holds NULL.
  template <class... Arguments>
  std::optional<std::int64_t> number(const Arguments&... arguments) {
    Rows rows = query(arguments...);
    if (!rows.next() || rows.is_null(0)) return std::nullopt;
    return rows.number(0);
  }

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* handle) const;
  };

  void prepare();
  std::int64_t finish(Rows& rows);
  void bind_number(int index, std::int64_t value);
  void bind(int index, std::integral auto value) {
    bind_number(index, static_cast<std::int64_t>(value));
  }
  void bind(int index, core::Duration value) { bind_number(index, value.count()); }
  void bind(int index, core::Time value) { bind(index, value.time_since_epoch()); }
  void bind(int index, std::string_view value);

  Database& database_;
  std::string sql_;
  std::unique_ptr<sqlite3_stmt, Finalize> handle_;
  bool writes_ = false;
};

}  // namespace holler::sqlite
