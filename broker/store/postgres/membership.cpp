#include "broker/store/postgres/membership.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "broker/core/text.h"
#include "broker/queue/store.h"
#include "broker/store/postgres/schema.h"

namespace holler::postgres {
namespace {

using namespace std::chrono_literals;

constexpr queue::Duration kBeatInterval = 250ms;
constexpr queue::Duration kLookInterval = 1s;
constexpr queue::Duration kRetryInterval = 250ms;
// A broker that has been silent for longer does not hold up a declaration.
constexpr queue::Duration kLongestSilence = 2s;
constexpr queue::Duration kHeartbeatPatience = 2400ms;
// A slower answer says too little about the database's clock.
constexpr queue::Duration kQuickAnswer = 40ms;

// A notification is words: these, and the ids of queues. It may have 8,000 bytes.
constexpr std::string_view kCatalogWord = "catalog";  // It has changed, or is known to one more.
constexpr std::string_view kHistoryWord = "history";
constexpr std::size_t kFullNotification = 7000;

// Removes brokers, and ends their sessions, which undoes any transaction that they left open.
constexpr std::string_view kExpel = R"(
WITH gone AS (DELETE FROM brokers WHERE id = ANY (ARRAY(
  SELECT id FROM brokers WHERE id = $1 OR seen + lease < clock_timestamp() FOR UPDATE SKIP LOCKED))
  RETURNING pid, started)
SELECT (SELECT pg_terminate_backend(a.pid) FROM pg_stat_get_activity(gone.pid) a
        WHERE a.backend_start = started) FROM gone)";

}  // namespace

Membership::Bell::Bell() : descriptor_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
}

Membership::Bell::~Bell() { ::close(descriptor_); }

void Membership::Bell::ring() const { ::eventfd_write(descriptor_, 1); }

void Membership::Bell::wait(int socket, Clock::time_point until) const {
  const auto left = std::max(std::chrono::ceil<queue::Duration>(until - Clock::now()), 0ms);
  std::array<pollfd, 2> watched{{{descriptor_, POLLIN, 0}, {socket, POLLIN, 0}}};
  ::poll(watched.data(), watched.size(), static_cast<int>(left.count()));
  eventfd_t rings = 0;
  ::eventfd_read(descriptor_, &rings);
}

Membership::Membership(std::string url, queue::Duration lease)
    : url_(std::move(url)), lease_(lease) {
  try {
    join();
  } catch (const queue::StoreError& error) {
    note_absence(error.what());
    if (server_answers(url_)) join();  // It may only just have started.
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Membership::~Membership() {
  thread_.request_stop();
  bell_.ring();
}

void Membership::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      broker_ == 0 ? join() : take_one_step();
    } catch (const queue::StoreError& error) {
      note_absence(error.what());
      bell_.wait(-1, Clock::now() + kRetryInterval);
    }
  }
  resign();
}

void Membership::join() {
  watch_ = Connection({.url = url_, .patience = kHeartbeatPatience, .autocommit = true});
  // First, since a session that is left over may have the turn.
  if (last_broker_ != 0) watch_.query(kExpel, last_broker_);
  Joined joined{Connection({.url = url_})};
  prepare_schema(joined.connection, schema_steps());
  watch_.query("LISTEN holler");
  last_broker_ = joined.broker = joined.connection
                                     .query(R"(
INSERT INTO brokers
SELECT nextval('broker_ids'), pid, backend_start, clock_timestamp(), $1 * interval '1 ms', 0
FROM pg_stat_get_activity(pg_backend_pid()) RETURNING id)",
                                            lease_)
                                     .number();
  joined.connection.commit();
  acknowledged_ = acknowledged_there_ = known_to_all_ = last_version_ = 0;
  beat();
  tell([&](Report& /*report*/) {
    broker_ = joined.broker;
    joined_ = std::move(joined);
  });
}

void Membership::resign() {
  try {
    if (!watch_.is_open()) return;
    send_tidings();
    watch_.query(kExpel, last_broker_);
  } catch (const queue::StoreError&) {  // NOLINT(bugprone-empty-catch): its lease will run out.
  }
}

void Membership::note_absence(const std::string& why) {
  watch_.close();
  tell([&](Report& report) {
    broker_ = 0;
    joined_.reset();
    report.news.absence = why;
  });
}

void Membership::take_one_step() {
  const bool has_sent = send_tidings();
  if (has_sent || Clock::now() >= next_beat_) beat();
  if (Clock::now() >= next_look_) look_around();
  // Last, since any statement may have read some.
  if (read_tidings()) next_beat_ = Clock::now();
  bell_.wait(watch_.socket(), next_beat_);
}

bool Membership::send_tidings() {
  Tidings tidings;
  {
    const std::scoped_lock lock(mutex_);
    std::swap(tidings, unsent_);
  }
  if (const std::int64_t version = acknowledged_; version != acknowledged_there_) {
    watch_.send("UPDATE brokers SET knows = $2 WHERE id = $1", last_broker_, version);
    acknowledged_there_ = version;
    tidings.catalog = true;
  }
  std::string words;
  const auto notify = [&] {
    watch_.query("SELECT pg_notify('holler', encode($1, 'escape'))", std::exchange(words, {}));
  };
  if (tidings.catalog) words.append(kCatalogWord).append(" ");
  if (tidings.history) words.append(kHistoryWord).append(" ");
  for (const queue::QueueId queue : tidings.queues) {
    words.append(std::to_string(queue)).append(" ");
    if (words.size() >= kFullNotification) notify();
  }
  if (!words.empty()) notify();
  return tidings.catalog;
}

bool Membership::read_tidings() {
  Tidings heard;
  for (const auto& [payload, is_own] : watch_.take_notifications()) {
    for (std::string_view rest = payload; !is_own && !rest.empty();) {
      const std::string_view word = core::take_until(rest, ' ');
      heard.catalog |= word == kCatalogWord;
      heard.history |= word == kHistoryWord;
      if (const auto queue = core::parse_number(word)) {
        heard.queues.insert(static_cast<queue::QueueId>(*queue));
      }
    }
  }
  if (heard.history || !heard.queues.empty()) {
    tell([&](Report& report) {
      report.news.history |= heard.history;
      heard.queues.insert(report.news.changed.begin(), report.news.changed.end());
      report.news.changed.assign(heard.queues.begin(), heard.queues.end());
    });
  }
  return heard.catalog;
}

void Membership::beat() {
  const Clock::time_point asked = Clock::now();
  next_beat_ = asked + kBeatInterval;
  const Result found = watch_.query(R"(
UPDATE brokers SET seen = clock_timestamp() WHERE id = $1
RETURNING (extract(epoch FROM seen) * 1000)::bigint, (SELECT version FROM catalog_version),
  least((SELECT version FROM catalog_version), (SELECT min(knows) FROM brokers
        WHERE id <> $1 AND seen > clock_timestamp() - $2 * interval '1 ms')))",
                                    last_broker_, kLongestSilence);
  const Clock::duration taken = Clock::now() - asked;
  if (found.size() == 0) {
    throw queue::StoreError(queue::StoreError::Kind::kUndone,
                            "this broker was silent for too long, and has lost its lease");
  }
  {
    const std::scoped_lock lock(mutex_);
    if (taken < kQuickAnswer || !report_.clock_offset) {
      report_.clock_offset = found.duration(0, 0) - std::chrono::round<queue::Duration>(
                                                        (asked + taken / 2).time_since_epoch());
    }
  }
  const bool others_know_more = known_to_all_.exchange(found.number(0, 2)) < found.number(0, 2);
  if (found.number(0, 1) == last_version_ && !others_know_more) return;
  last_version_ = found.number(0, 1);
  tell([&](Report& report) {
    report.catalog_version = last_version_;
    report.news.others_know_more |= others_know_more;
  });
}

void Membership::look_around() {
  next_look_ = Clock::now() + kLookInterval;
  watch_.query(kExpel, 0);
  const Result rows =
      watch_.query("SELECT queue FROM tallies GROUP BY queue HAVING sum(jobs - held) > 0");
  tell([&](Report& report) {
    report.news.history = true;
    report.news.unserved.clear();
    for (int row = 0; row < rows.size(); ++row) report.news.unserved.push_back(rows.number(row));
  });
}

void Membership::tell(const std::function<void(Report&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(report_);
  if (wake_) wake_();
}

void Membership::listen(std::function<void()> wake) {
  const std::scoped_lock lock(mutex_);
  wake_ = std::move(wake);
}

std::optional<Membership::Joined> Membership::take_session() {
  const std::scoped_lock lock(mutex_);
  if (joined_) report_.news.absence.reset();
  return std::exchange(joined_, {});
}

Membership::Report Membership::take_report() {
  const std::scoped_lock lock(mutex_);
  Report report = report_;
  report_.news = {.absence = report.news.absence};
  return report;
}

void Membership::leave(std::int64_t broker) {
  if (broker_.compare_exchange_strong(broker, 0)) bell_.ring();
}

void Membership::announce(const Tidings& tidings) {
  if (!tidings.catalog && !tidings.history && tidings.queues.empty()) return;
  const std::scoped_lock lock(mutex_);
  unsent_.catalog |= tidings.catalog;
  unsent_.history |= tidings.history;
  unsent_.queues.insert(tidings.queues.begin(), tidings.queues.end());
  bell_.ring();
}

void Membership::acknowledge(std::int64_t catalog_version) {
  if (acknowledged_.exchange(catalog_version) != catalog_version) bell_.ring();
}

}  // namespace holler::postgres
