#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "broker/store/postgres/membership/epoch.h"
#include "broker/store/postgres/membership/leases.h"
#include "broker/store/postgres/open.h"
#include "broker/store/postgres/store_context.h"
#include "broker/store/shared_store.h"

namespace holler::postgres {

// Keeps this broker registered in the store. It owns a thread and a control connection, on which it
// opens sessions, renews their leases, ends other brokers' expired sessions, and sends and receives
// notifications. So the engine never waits for a connection, and a long transaction cannot cost it
// its lease. The public functions may be called on any thread.
class Membership {
 public:
  struct Session {
    Connection connection;
    std::int64_t session_id = 0;
    std::int64_t epoch = 0;
  };
  struct Report {
    // Its disconnect_reason stays set until the next session has been taken.
    store::SharedStore::Changes changes;
    std::int64_t catalog_version = 0;
  };

  // Tries to join at once. Throws store::StoreError unless waiting for the server can help.
  explicit Membership(Options options);
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  ~Membership();

  void listen(std::function<void()> wake);
  std::optional<Session> take_session();
  Report take_report();
  bool is_member(std::int64_t session_id) const { return active_session_ == session_id; }
  void leave(std::int64_t session_id);

  // Call it when the session moves to another connection.
  void set_backend(Connection::Backend backend);
  void set_newest_seq(std::int64_t seq) { newest_seq_ = seq; }
  // This broker's CommitMark::writer, which is the same in all its sessions.
  std::int64_t writer() const { return writer_; }
  void set_last_commit(std::int64_t number) { last_commit_ = number; }

  void announce(const Notifications& notifications);
  // Tells the other brokers that this version of the catalog is in effect here.
  void acknowledge(std::int64_t catalog_version);
  // The newest version of the catalog that all other brokers have acknowledged.
  std::int64_t applied_by_all() const { return applied_by_all_; }

 private:
  using Clock = std::chrono::steady_clock;

  // Lets another thread end the membership thread's wait.
  class WakePipe {
   public:
    WakePipe();
    WakePipe(const WakePipe&) = delete;
    WakePipe& operator=(const WakePipe&) = delete;
    ~WakePipe();

    void wake() const;
    // Returns on wake(), when the socket is readable, or at `until`.
    void wait(int socket, Clock::time_point until) const;

   private:
    std::array<int, 2> pipe_{};
  };

  void run(const std::stop_token& stop);
  // Returns false if the server is unavailable, and throws if the store is unusable.
  bool join_at_start();
  // Fails if `should_cancel` returns true while it waits for the server.
  void join(const std::function<bool()>& should_cancel);
  void end_last_session();
  void shut_down();
  void report_failure(const std::string& why);
  void run_once();
  // These two return whether the catalog's version should be read now, by a heartbeat.
  bool send_notifications();
  bool read_notifications();
  void heartbeat();
  void poll_tables();
  // Changes the report, and wakes the engine.
  void update_report(const std::function<void(Report&)>& change);

  const Options options_;
  const std::int64_t writer_;
  WakePipe wake_pipe_;
  std::atomic<std::int64_t> active_session_ = 0;  // 0 between sessions.
  std::atomic<std::int64_t> acknowledged_version_ = 0;
  std::atomic<std::int64_t> applied_by_all_ = 0;
  std::atomic<std::int64_t> newest_seq_ = 0;
  std::atomic<std::int64_t> last_commit_ = 0;

  // Used only by the thread.
  Connection control_;
  Leases leases_;
  KnownStore known_store_;
  std::int64_t latest_session_ = 0;
  std::int64_t heartbeats_ = 0;
  std::int64_t stored_acknowledged_version_ = 0;
  std::int64_t reported_catalog_version_ = 0;
  Clock::time_point startup_deadline_;
  Clock::time_point next_heartbeat_;
  Clock::time_point next_poll_;

  std::mutex mutex_;  // Guards this group.
  std::function<void()> wake_;
  std::optional<Session> ready_session_;
  Connection::Backend backend_;  // Of the latest attempt to join, even a failed one.
  Report report_;
  Notifications unsent_notifications_;

  std::jthread thread_;
};

}  // namespace holler::postgres
