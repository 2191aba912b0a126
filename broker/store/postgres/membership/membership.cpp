#include "broker/store/postgres/membership/membership.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <random>
#include <system_error>
#include <tuple>

#include "broker/core/text/text.h"
#include "broker/store/postgres/schema/schema.h"
#include "broker/store/store.h"
#include "client/common/platform.h"

namespace holler::postgres {
namespace {

using namespace std::chrono_literals;

constexpr core::Duration kHeartbeatInterval = 250ms;
constexpr std::int64_t kHeartbeatsPerGeneration = 32;  // Of the row in `brokers`.
constexpr core::Duration kPollInterval = 1s;
constexpr core::Duration kRetryInterval = 250ms;
// A broker that has been silent for longer does not hold up a declaration.
constexpr core::Duration kMaxSilence = 2s;
constexpr core::Duration kHeartbeatTimeout = 2400ms;
// After this long, a broker that is starting goes on without a session.
constexpr core::Duration kStartupTimeout = 3s;

// A NOTIFY payload is a list of these words and of queue ids, in at most 8,000 bytes.
constexpr std::string_view kCatalogWord = "catalog";  // It was changed or acknowledged.
constexpr std::string_view kHistoryWord = "history";
constexpr std::size_t kNotificationBytes = 7000;

std::int64_t random_writer() {
  std::random_device source;
  return std::uniform_int_distribution<std::int64_t>(1)(source);
}

}  // namespace

Membership::WakePipe::WakePipe() {
  if (platform::open_pipe(pipe_, platform::Blocking::kNo) != 0) {
    throw std::system_error(errno, std::generic_category(), "pipe");
  }
}

Membership::WakePipe::~WakePipe() {
  for (const int end : pipe_) ::close(end);
}

// If the pipe is full, a wake-up is already pending.
void Membership::WakePipe::wake() const { std::ignore = ::write(pipe_[1], "", 1); }

void Membership::WakePipe::wait(int socket, Clock::time_point until) const {
  const auto left = std::max(std::chrono::ceil<core::Duration>(until - Clock::now()), 0ms);
  std::array<pollfd, 2> watched{{{pipe_[0], POLLIN, 0}, {socket, POLLIN, 0}}};
  ::poll(watched.data(), watched.size(), static_cast<int>(left.count()));
  std::array<char, 4096> discarded{};
  std::ignore = ::read(pipe_[0], discarded.data(), discarded.size());
}

Membership::Membership(Options options) : options_(std::move(options)), writer_(random_writer()) {
  bool is_unavailable = false;
  try {
    is_unavailable = !join_at_start();
  } catch (const store::StoreError& error) {
    report_failure(error.what());
    is_unavailable = !join_at_start();  // Another broker may have been repairing the store.
  }
  if (const auto refusal = is_unavailable ? find_refusal(options_.url) : std::nullopt) {
    fail("PostgreSQL cannot be used: " + *refusal);
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Membership::~Membership() {
  thread_.request_stop();
  wake_pipe_.wake();
}

void Membership::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      if (active_session_ == 0) {
        join([stop] { return stop.stop_requested(); });
      } else {
        run_once();
      }
    } catch (const store::StoreError& error) {
      report_failure(error.what());
      wake_pipe_.wait(-1, Clock::now() + kRetryInterval);
    }
  }
  shut_down();
}

bool Membership::join_at_start() {
  startup_deadline_ = Clock::now() + kStartupTimeout;
  try {
    join([this] { return Clock::now() > startup_deadline_; });
    return true;
  } catch (const Unavailable& error) {
    report_failure(error.what());
    return false;
  }
}

void Membership::join(const std::function<bool()>& should_cancel) {
  control_ = Connection({.url = options_.url, .timeout = kHeartbeatTimeout, .autocommit = true});
  // Its writes need not be durable, and a heartbeat must not wait for a standby.
  control_.execute("SET synchronous_commit = off");
  end_last_session();  // First, since it may have a lock.

  Session session{Connection({.url = options_.url})};
  Connection& connection = session.connection;
  connection.cancel_when(should_cancel);
  set_backend(connection.backend());
  const auto on_progress = [this](std::string_view progress) {
    // Otherwise a long upgrade would be cancelled and started again.
    startup_deadline_ = Clock::now() + kProgressInterval + kStartupTimeout;
    if (options_.warn) options_.warn(progress);
  };
  if (prepare_schema(connection, schema_steps(), known_store_.id, on_progress) == 0 &&
      options_.warn) {
    options_.warn("there was no store in PostgreSQL, so an empty one was made");
  }

  if (latest_session_ != 0) Leases::end(control_, latest_session_);
  control_.query("LISTEN holler");
  for (Connection* each : {&control_, &connection}) each->query("SELECT look_for_old_snapshot()");

  known_store_.newest_seq = std::max<std::int64_t>(known_store_.newest_seq, newest_seq_);
  known_store_.own_commit = {writer_, last_commit_};
  const KnownStore found = enter_epoch(connection, known_store_, options_);
  session.epoch = found.epoch;
  latest_session_ = session.session_id = Leases::begin(connection, options_.lease);
  // If a standby is down, this thread waits for it here, while the engine refuses commands at once.
  mark_commit(connection, found.epoch, known_store_.own_commit, /*await_standbys=*/true);
  connection.commit();
  known_store_ = found;

  acknowledged_version_ = stored_acknowledged_version_ = applied_by_all_ =
      reported_catalog_version_ = 0;
  heartbeat();
  update_report([&](Report& /*report*/) {
    active_session_ = session.session_id;
    ready_session_ = std::move(session);
  });
}

// Closing the connection is not enough: a process that waits for a standby does not notice.
void Membership::end_last_session() {
  std::unique_lock lock(mutex_);
  const Connection::Backend backend = backend_;
  lock.unlock();
  if (backend.pid == 0) return;
  control_.query(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_get_activity($1::integer) "
      "WHERE (extract(epoch FROM backend_start) * 1000000)::bigint = $2",
      backend.pid, backend.started);
}

void Membership::set_backend(Connection::Backend backend) {
  const std::scoped_lock lock(mutex_);
  backend_ = backend;
}

void Membership::shut_down() {
  try {
    if (!control_.is_open()) return;
    send_notifications();
    Leases::end(control_, latest_session_);
  } catch (const store::StoreError&) {  // NOLINT(bugprone-empty-catch): its lease will run out.
  }
}

void Membership::report_failure(const std::string& why) {
  control_.close();
  update_report([&](Report& report) {
    active_session_ = 0;
    ready_session_.reset();
    report.changes.disconnect_reason = why;
  });
}

void Membership::run_once() {
  const bool catalog_changed = send_notifications();
  if (catalog_changed || Clock::now() >= next_heartbeat_) heartbeat();
  if (Clock::now() >= next_poll_) poll_tables();
  // Last, since any statement above may have received notifications.
  if (read_notifications()) next_heartbeat_ = Clock::now();
  wake_pipe_.wait(control_.socket(), next_heartbeat_);
}

bool Membership::send_notifications() {
  Notifications notifications;
  {
    const std::scoped_lock lock(mutex_);
    std::swap(notifications, unsent_notifications_);
  }
  if (const std::int64_t version = acknowledged_version_; version != stored_acknowledged_version_) {
    control_.send(
        "UPDATE brokers SET knows = $2 "
        "WHERE id = $1 AND generation >= (SELECT * FROM broker_generation($1))",
        latest_session_, version);
    stored_acknowledged_version_ = version;
    notifications.catalog = true;
  }
  std::string words;
  const auto notify = [&] {
    control_.query("SELECT pg_notify('holler', encode($1, 'escape'))", std::exchange(words, {}));
  };
  if (notifications.catalog) words.append(kCatalogWord).append(" ");
  if (notifications.history) words.append(kHistoryWord).append(" ");
  for (const store::QueueId queue : notifications.queues) {
    words.append(std::to_string(queue)).append(" ");
    if (words.size() >= kNotificationBytes) notify();
  }
  if (!words.empty()) notify();
  return notifications.catalog;
}

bool Membership::read_notifications() {
  Notifications received;
  for (const auto& [payload, is_own] : control_.take_notifications()) {
    for (std::string_view rest = payload; !is_own && !rest.empty();) {
      const std::string_view word = core::take_until(rest, ' ');
      received.catalog |= word == kCatalogWord;
      received.history |= word == kHistoryWord;
      if (const auto queue = core::parse_number(word)) {
        received.queues.insert(static_cast<store::QueueId>(*queue));
      }
    }
  }
  if (received.history || !received.queues.empty()) {
    update_report([&](Report& report) {
      report.changes.history |= received.history;
      received.queues.insert(report.changes.changed.begin(), report.changes.changed.end());
      report.changes.changed.assign(received.queues.begin(), received.queues.end());
    });
  }
  return received.catalog;
}

void Membership::heartbeat() {
  next_heartbeat_ = Clock::now() + kHeartbeatInterval;
  const Result found = control_.query(R"(
WITH other AS (
  SELECT * FROM all_last_commits() WHERE writer <> $3 AND number > 0 ORDER BY written DESC LIMIT 1)
UPDATE brokers SET seen = clock_timestamp(), generation = $4
WHERE id = $1 AND generation >= (SELECT * FROM broker_generation($1))
RETURNING current_setting('synchronous_standby_names') <> '', (SELECT version FROM catalog_version),
  least((SELECT version FROM catalog_version), (SELECT min(knows) FROM all_brokers()
        WHERE id <> $1 AND seen > clock_timestamp() - $2 * interval '1 ms')),
  (SELECT writer FROM other), (SELECT number FROM other))",
                                      latest_session_, kMaxSilence, writer_,
                                      ++heartbeats_ / kHeartbeatsPerGeneration);
  if (found.empty()) {
    fail(
        "this broker has lost its lease: it was silent for too long, or the store was emptied or "
        "restored");
  }
  known_store_.was_synchronous = found.flag(0);
  known_store_.other_commit = {found.number(3), found.number(4)};
  const bool peers_advanced = applied_by_all_.exchange(found.number(2)) < found.number(2);
  if (found.number(1) == reported_catalog_version_ && !peers_advanced) return;
  reported_catalog_version_ = found.number(1);
  update_report([&](Report& report) {
    report.catalog_version = reported_catalog_version_;
    report.changes.peers_advanced |= peers_advanced;
  });
}

void Membership::poll_tables() {
  next_poll_ = Clock::now() + kPollInterval;
  control_.send("SELECT look_for_old_snapshot()");
  leases_.end_expired(control_, latest_session_);
  const Result rows =
      control_.query("SELECT queue FROM all_counts() GROUP BY queue HAVING sum(jobs - held) > 0");
  update_report([&](Report& report) {
    report.changes.history = true;
    report.changes.with_unclaimed_jobs.clear();
    for (const Row row : rows) report.changes.with_unclaimed_jobs.push_back(row.number());
  });
}

void Membership::update_report(const std::function<void(Report&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(report_);
  if (wake_) wake_();
}

void Membership::listen(std::function<void()> wake) {
  const std::scoped_lock lock(mutex_);
  wake_ = std::move(wake);
}

std::optional<Membership::Session> Membership::take_session() {
  const std::scoped_lock lock(mutex_);
  if (ready_session_) report_.changes.disconnect_reason.reset();
  return std::exchange(ready_session_, {});
}

Membership::Report Membership::take_report() {
  const std::scoped_lock lock(mutex_);
  Report report = report_;
  report_.changes = {.disconnect_reason = report.changes.disconnect_reason};
  return report;
}

void Membership::leave(std::int64_t session_id) {
  if (active_session_.compare_exchange_strong(session_id, 0)) wake_pipe_.wake();
}

void Membership::announce(const Notifications& notifications) {
  if (!notifications.catalog && !notifications.history && notifications.queues.empty()) return;
  const std::scoped_lock lock(mutex_);
  unsent_notifications_.catalog |= notifications.catalog;
  unsent_notifications_.history |= notifications.history;
  unsent_notifications_.queues.insert(notifications.queues.begin(), notifications.queues.end());
  wake_pipe_.wake();
}

void Membership::acknowledge(std::int64_t catalog_version) {
  if (acknowledged_version_.exchange(catalog_version) != catalog_version) wake_pipe_.wake();
}

}  // namespace holler::postgres
