#include "broker/store/sqlite/database.h"

#include "broker/core/text/text.h"
#include "broker/store/store.h"

namespace holler::sqlite {
namespace {

using store::StoreError;

constexpr std::size_t kRowOverhead = 32;

int primary(int result) { return result & 0xff; }

// A write that fails leaves no commit record in the log. After a sync that fails there may be one.
bool is_fatal(int result) {
  if (primary(result) == SQLITE_IOERR) return result != SQLITE_IOERR_WRITE;
  return primary(result) == SQLITE_CORRUPT || primary(result) == SQLITE_NOTADB;
}

}  // namespace

std::string describe_failure(int result) {
  switch (primary(result)) {
    case SQLITE_FULL:
      return "cannot grow: the disk is full";
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return "is damaged; restore it from a backup";
    case SQLITE_BUSY:
      return "is in use by another program";
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
    case SQLITE_PERM:
      return "cannot be written; check its owner and permissions";
    case SQLITE_IOERR:
      return "met a disk error (SQLite code " + std::to_string(result) + ")";
    default:
      return std::string("failed: ") + sqlite3_errstr(result);
  }
}

void Database::Close::operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }

Database::Database(const std::string& path, std::unique_ptr<CoalescingVfs> vfs)
    : path_(path), vfs_(std::move(vfs)) {
  sqlite3* handle = nullptr;
  const int result = sqlite3_open_v2(
      path.c_str(), &handle,
      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE,
      vfs_ ? vfs_->name() : nullptr);
  handle_.reset(handle);
  check(result);
}

void Database::execute(const std::string& sql) {
  check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

std::int64_t Database::ask(const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(handle(), sql.c_str(), -1, &statement, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  Rows rows(*this, statement);
  return rows.next() ? rows.number(0) : 0;
}

void Database::for_each(std::string sql, const std::function<void(const Rows&)>& visit) {
  Statement select(*this, std::move(sql));
  for (Rows rows = select.query(); rows.next();) visit(rows);
}

bool Database::passes_integrity_check(std::string_view table) {
  // A number is the most faults to report.
  Statement check(*this,
                  "PRAGMA integrity_check(" + std::string(table.empty() ? "1" : table) + ")");
  Rows rows = check.query();
  return rows.next() && rows.bytes(0) == "ok";
}

void Database::keep_log_at_close(bool keep) const {
  check(sqlite3_db_config(handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, static_cast<int>(keep),
                          nullptr));
}

bool Database::in_transaction() const { return sqlite3_get_autocommit(handle()) == 0; }

void Database::begin() {
  check(fatal_result_);
  if (!in_transaction()) execute("BEGIN IMMEDIATE");
}

void Database::commit() {
  check(fatal_result_);
  if (in_transaction()) execute("COMMIT");
}

void Database::rollback() {
  if (in_transaction()) execute("ROLLBACK");
}

std::int64_t Database::last_rowid() const { return sqlite3_last_insert_rowid(handle()); }

sqlite3_file* Database::file(int which) const {
  sqlite3_file* file = nullptr;
  check(sqlite3_file_control(handle(), "main", which, static_cast<void*>(&file)));
  return file;
}

void Database::check(int result) const {
  if (result != SQLITE_OK) fail(result);
}

void Database::fail(int result) const {
  if (is_fatal(result)) fatal_result_ = result;
  if (result == SQLITE_ERROR) refuse(std::string("failed: ") + sqlite3_errmsg(handle()));
  refuse(describe_failure(result));
}

void Database::refuse(const std::string& fault) const {
  throw StoreError(
      fatal_result_ == SQLITE_OK ? StoreError::Kind::kUndone : StoreError::Kind::kUnknown,
      "the store " + core::quote(path_) + " " + fault);
}

Rows::~Rows() { sqlite3_reset(statement_); }

bool Rows::next() {
  const int result = sqlite3_step(statement_);
  if (result != SQLITE_ROW && result != SQLITE_DONE) database_.fail(result);
  return result == SQLITE_ROW;
}

bool Rows::is_null(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

int Rows::column_count() const { return sqlite3_column_count(statement_); }

std::int64_t Rows::number(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Rows::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  if (data == nullptr) return {};
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

void Statement::Finalize::operator()(sqlite3_stmt* handle) const { sqlite3_finalize(handle); }

void Statement::prepare() {
  if (!handle_) {
    sqlite3_stmt* handle = nullptr;
    database_.check(sqlite3_prepare_v3(database_.handle(), sql_.c_str(), -1,
                                       SQLITE_PREPARE_PERSISTENT, &handle, nullptr));
    handle_.reset(handle);
    writes_ = sqlite3_stmt_readonly(handle) == 0;
  }
  if (!writes_) return;
  database_.begin();
  database_.bytes_written_ += kRowOverhead;
}

std::int64_t Statement::finish(Rows& rows) {
  while (rows.next()) {
  }
  return sqlite3_changes64(database_.handle());
}

void Statement::run_with_row(const Rows& row) {
  prepare();
  for (int column = 0; column < row.column_count(); ++column) {
    sqlite3_value* value = sqlite3_column_value(row.statement_, column);
    if (sqlite3_value_type(value) == SQLITE_BLOB) {
      bind(column + 1, row.bytes(column));
    } else {
      database_.check(sqlite3_bind_value(handle_.get(), column + 1, value));
    }
  }
  Rows rows(database_, handle_.get());
  finish(rows);
}

void Statement::bind_number(int index, std::int64_t value) {
  database_.check(sqlite3_bind_int64(handle_.get(), index, value));
}

void Statement::bind(int index, std::string_view value) {
  if (writes_) database_.bytes_written_ += value.size();
  // A null pointer would be bound as NULL.
  const char* data = value.empty() ? "" : value.data();
  database_.check(sqlite3_bind_blob64(handle_.get(), index, data, value.size(), SQLITE_STATIC));
}

}  // namespace holler::sqlite
