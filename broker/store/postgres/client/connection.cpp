#include "broker/store/postgres/client/connection.h"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>

#include "broker/core/text/units.h"
#include "broker/store/postgres/open.h"

namespace holler::postgres {
namespace {

using core::Duration;
using store::StoreError;

constexpr int kBinary = 1;
constexpr std::size_t kMaxPipelined = 256;
// What the server has not read yet waits in libpq's buffer.
constexpr std::size_t kMaxPipelinedBytes = 256 * core::kKiB;
constexpr std::size_t kLargeTransfer = 2 * core::kMiB;
constexpr int kWaitSliceMs = 100;

// Tables are empty one moment and huge the next, so plans must not depend on statistics.
constexpr std::string_view kSessionSettings = R"(
SET search_path = holler; SET default_transaction_isolation = 'read committed';
SET statement_timeout = {}; SET idle_in_transaction_session_timeout = {}; SET lock_timeout = 0;
SET idle_session_timeout = 0; SET client_min_messages = warning; SET jit = off;
SET holler.is_broker = on;
SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
SET plan_cache_mode = force_generic_plan; SET max_parallel_workers_per_gather = 0;
SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;
SET enable_hashjoin = off; SET enable_mergejoin = off;
SELECT set_config('synchronous_commit', CASE current_setting('synchronous_commit')
  WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false))";

std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }

const char* error_field(const PGresult* result, int field, const char* otherwise) {
  const char* text = PQresultErrorField(result, field);
  return text != nullptr ? text : otherwise;
}

// If a commit's wait for its standbys is cancelled, the server only warns, and reports success. The
// warning has no code of its own, and its text may be translated.
void detect_cancelled_wait(void* was_cancelled, const PGresult* notice) {
  const char* source = PQresultErrorField(notice, PG_DIAG_SOURCE_FILE);
  if (source != nullptr && std::string_view(source).ends_with("syncrep.c")) {
    *static_cast<bool*>(was_cancelled) = true;
  }
}

}  // namespace

std::optional<std::string> check_url(const std::string& url) {
  if (!url.starts_with("postgres://") && !url.starts_with("postgresql://")) {
    return "it must look like postgres://user:password@host/database";
  }
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> parts(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  bool is_valid = parts != nullptr;
  // An unescaped @ or / puts part of the password in one of these fields, which are logged.
  for (const PQconninfoOption* part = parts.get(); is_valid && part->keyword != nullptr; ++part) {
    const std::string_view name = part->keyword;
    if (part->val == nullptr || (name != "host" && name != "port" && name != "dbname")) continue;
    const std::string_view value = part->val;
    is_valid = name == "port" ? value.find_first_not_of("0123456789,") == std::string_view::npos
                              : value.find('@') == std::string_view::npos;
  }
  if (is_valid) return std::nullopt;
  return "libpq cannot read the URL; check its parameters, and percent-encode any @, / or % in the "
         "password";
}

Connection::Connection(const Options& options) : options_(options) {
  if (const auto fault = check_url(options.url)) fail(*fault);
  handle_ = connect_to(options.url);
  check(PQstatus(handle_.get()) == CONNECTION_OK);
  PQsetNoticeReceiver(handle_.get(), detect_cancelled_wait, was_wait_cancelled_.get());
  check(PQsetnonblocking(handle_.get(), 1) == 0);
  check(PQenterPipelineMode(handle_.get()));
  options_.autocommit = true;
  execute(fmt::format(kSessionSettings, options.timeout.count(), options.idle_timeout.count()));
  options_.autocommit = options.autocommit;
}

void Connection::close() {
  handle_.reset();
  prepared_.clear();
  pipelined_count_ = pipelined_bytes_ = 0;
  last_large_transfer_.reset();
  in_transaction_ = has_exclusive_lock_ = is_committing_ = false;
}

void Connection::adopt(Connection other) {
  other.should_cancel_ = std::move(should_cancel_);
  other.clock_ = clock_;
  close();
  *this = std::move(other);
}

std::int64_t Connection::server_time(core::Time time) {
  begin();
  const Duration skew = clock_.skew();
  return (std::min(time.time_since_epoch(), Duration::max() - std::chrono::abs(skew)) + skew)
      .count();
}

Connection::Backend Connection::backend() {
  const Result row = query(
      "SELECT pid, (extract(epoch FROM backend_start) * 1000000)::bigint "
      "FROM pg_stat_get_activity(pg_backend_pid())");
  return {row.number(0), row.number(1)};
}

void Connection::begin() {
  if (!is_open()) disconnect("there is no connection");
  if (options_.autocommit || std::exchange(in_transaction_, true)) return;
  send_plain("BEGIN");
  if (!clock_.needs_reading()) return;
  const auto asked = std::chrono::steady_clock::now();
  send_plain("SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint");
  clock_.add_reading(asked, finish().duration(0));
}

void Connection::prepare_to_send() {
  begin();
  if (pipelined_count_ >= kMaxPipelined || pipelined_bytes_ >= kMaxPipelinedBytes) finish();
}

void Connection::send_plain(const char* sql) {
  check(PQsendQueryParams(handle_.get(), sql, 0, nullptr, nullptr, nullptr, nullptr, kBinary));
  ++pipelined_count_;
}

void Connection::send_encoded(std::string_view sql, std::span<const Parameter> parameters) {
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const Parameter& parameter : parameters) {
    const std::string_view bytes = parameter.bytes();
    types.push_back(parameter.type);
    values.push_back(bytes.data());
    lengths.push_back(static_cast<int>(bytes.size()));
    pipelined_bytes_ += bytes.size();
  }
  if (pipelined_bytes_ >= kLargeTransfer) last_large_transfer_ = std::chrono::steady_clock::now();
  const std::vector<int> formats(parameters.size(), kBinary);
  const auto count = static_cast<int>(parameters.size());
  const auto [entry, is_new] = prepared_.try_emplace(std::string(sql));
  auto& [text, name] = *entry;
  if (is_new) {
    name = std::to_string(++last_statement_number_);
    check(PQsendPrepare(handle_.get(), name.c_str(), text.c_str(), count, types.data()));
  }
  check(PQsendQueryPrepared(handle_.get(), name.c_str(), count, values.data(), lengths.data(),
                            formats.data(), kBinary));
  ++pipelined_count_;
}

Result Connection::finish() {
  std::vector<Result> results = collect();
  return results.empty() ? Result() : std::move(results.back());
}

std::vector<Result> Connection::collect(const std::function<void()>& while_waiting) {
  const bool pipelined = PQpipelineStatus(handle_.get()) != PQ_PIPELINE_OFF;
  if (pipelined) check(PQpipelineSync(handle_.get()));
  std::vector<Result> results;
  std::optional<std::string> failure;
  bool is_transient = false;
  for (;;) {
    while (PQisBusy(handle_.get()) != 0) wait_for_server(while_waiting);
    Result result(PQgetResult(handle_.get()), clock_.skew());
    const PGresult* handle = result.handle();
    if (PQstatus(handle_.get()) != CONNECTION_OK) {
      disconnect(failure.value_or(PQerrorMessage(handle_.get())));
    }
    if (pipelined ? PQresultStatus(handle) == PGRES_PIPELINE_SYNC : handle == nullptr) break;
    if (handle == nullptr) continue;
    if (PQresultMemorySize(handle) >= kLargeTransfer) {
      last_large_transfer_ = std::chrono::steady_clock::now();
    }
    if (PQresultStatus(handle) == PGRES_TUPLES_OK) results.push_back(std::move(result));
    if (PQresultStatus(handle) != PGRES_FATAL_ERROR || failure) continue;
    // The details may quote a row.
    failure = error_field(handle, PG_DIAG_MESSAGE_PRIMARY, PQresultErrorMessage(handle));
    is_transient = is_temporary(error_field(handle, PG_DIAG_SQLSTATE, ""));
  }
  pipelined_count_ = pipelined_bytes_ = 0;
  if (!failure) return results;
  prepared_.clear();  // Those that came after the failure were skipped.
  // A transaction that is still open has not been committed.
  const bool is_undone = !std::exchange(is_committing_, false) ||
                         PQtransactionStatus(handle_.get()) == PQTRANS_INERROR;
  const auto kind = is_undone ? StoreError::Kind::kUndone : StoreError::Kind::kUnknown;
  const std::string text = fmt::format("PostgreSQL says: {}", first_line(*failure));
  if (is_transient) throw Unavailable(kind, text);
  throw StoreError(kind, text);
}

void Connection::wait_for_server(const std::function<void()>& while_waiting) {
  const auto limit = std::chrono::steady_clock::now() + options_.timeout + options_.timeout / 4;
  const int unsent = PQflush(handle_.get());
  check(unsent >= 0);
  if (PQisBusy(handle_.get()) == 0) return;  // Flushing reads too.
  pollfd ready{socket(), static_cast<short>(unsent == 0 ? POLLIN : POLLIN | POLLOUT), 0};
  while (::poll(&ready, 1, kWaitSliceMs) <= 0) {
    if (while_waiting) while_waiting();
    if (std::chrono::steady_clock::now() > limit || (should_cancel_ && should_cancel_())) {
      disconnect(is_committing_
                     ? "it does not finish a commit; it may be waiting for a synchronous standby"
                     : "it does not answer");
    }
  }
  check(PQconsumeInput(handle_.get()));
}

void Connection::execute(const std::string& script, const std::function<void()>& while_waiting) {
  begin();
  finish();
  check(PQexitPipelineMode(handle_.get()));
  check(PQsendQuery(handle_.get(), script.c_str()));
  try {
    collect(while_waiting);
  } catch (const StoreError&) {
    if (is_open()) check(PQenterPipelineMode(handle_.get()));
    throw;
  }
  check(PQenterPipelineMode(handle_.get()));
}

bool Connection::commit() {
  if (!in_transaction_) return false;
  send("SELECT pg_current_xact_id_if_assigned() IS NOT NULL");
  // If the server has already closed the session, fail now, while the outcome is known. The first
  // read gets its error message, and the second the end of the stream.
  for (int read = 0; read < 2; ++read) check(PQconsumeInput(handle_.get()));
  is_committing_ = true;
  send_plain("COMMIT");
  const bool wrote = finish().flag();
  if (*was_wait_cancelled_) disconnect("a commit's wait for a synchronous standby was cancelled");
  in_transaction_ = has_exclusive_lock_ = is_committing_ = false;
  return wrote;
}

void Connection::rollback() {
  has_exclusive_lock_ = false;
  if (!std::exchange(in_transaction_, false)) return;
  try {
    if (pipelined_count_ > 0) finish();
    send_plain("ROLLBACK");
    finish();
  } catch (const StoreError&) {
    close();
  }
}

void Connection::lock_exclusive() {
  if (has_exclusive_lock_) return;
  send("SELECT lock_exclusive()");
  has_exclusive_lock_ = true;
}

void Connection::set_timeout(Duration timeout) {
  options_.timeout = timeout;
  execute(fmt::format("SET statement_timeout = {}", timeout.count()));
}

std::vector<Connection::Notification> Connection::take_notifications() {
  check(PQconsumeInput(handle_.get()));
  std::vector<Notification> all;
  while (
      const std::unique_ptr<PGnotify, void (*)(void*)> next{PQnotifies(handle_.get()), PQfreemem}) {
    all.push_back({next->extra, next->be_pid == PQbackendPID(handle_.get())});
  }
  return all;
}

void Connection::check(int succeeded) {
  if (succeeded == 0) disconnect(PQerrorMessage(handle_.get()));
}

void Connection::disconnect(std::string_view why) {
  const auto kind = is_committing_ ? StoreError::Kind::kUnknown : StoreError::Kind::kUndone;
  const std::string text = fmt::format("PostgreSQL cannot be used: {}", first_line(why));
  close();
  throw Unavailable(kind, text);
}

}  // namespace holler::postgres
