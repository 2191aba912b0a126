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

#include "broker/store/postgres/epoch.h"
#include "broker/store/postgres/leases.h"
#include "broker/store/postgres/open.h"
#include "broker/store/postgres/session.h"
#include "broker/store/shared_store.h"

namespace holler::postgres {

// The thread that keeps a broker among those of a database, on a connection of its own. It makes
// sessions and renews their leases, ends those of others that have lapsed, and passes news both
// ways. So the engine never waits for a connection to be made, and a long group costs no lease.
class Membership {
 public:
  struct Joined {
    Connection connection;
    std::int64_t broker = 0;
    std::int64_t epoch = 0;
  };
  struct Report {
    store::SharedStore::News news;  // Its absence is the latest, even if a new session is ready.
    std::int64_t catalog_version = 0;
  };

  // Tries to join at once. Throws store::StoreError unless waiting for the server can help.
  explicit Membership(Options options);
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  ~Membership();

  void listen(std::function<void()> wake);
  std::optional<Joined> take_session();
  Report take_report();
  bool is_member(std::int64_t broker) const { return broker_ == broker; }
  void leave(std::int64_t broker);

  // The engine's session goes on in another process of the server.
  void note_backend(Connection::Backend backend);
  void note_newest_seq(std::int64_t seq) { newest_seq_ = seq; }
  // That of this broker's marks, in all its sessions.
  std::int64_t writer() const { return writer_; }
  void note_commit(std::int64_t number) { last_commit_ = number; }

  void announce(const Tidings& tidings);
  void acknowledge(std::int64_t catalog_version);
  std::int64_t known_to_all() const { return known_to_all_; }

 private:
  using Clock = std::chrono::steady_clock;

  // Lets another thread end the membership thread's wait.
  class Bell {
   public:
    Bell();
    Bell(const Bell&) = delete;
    Bell& operator=(const Bell&) = delete;
    ~Bell();

    void ring() const;
    // Until it rings, or the socket can be read.
    void wait(int socket, Clock::time_point until) const;

   private:
    std::array<int, 2> pipe_{};
  };

  void run(const std::stop_token& stop);
  // Returns false if the server is unavailable, and throws if the store is unusable.
  bool join_at_start();
  // It fails once `should_give_up` returns true while it waits for the server.
  void join(const std::function<bool()>& should_give_up);
  void end_last_session();
  void resign();
  void note_absence(const std::string& why);
  void take_one_step();
  // These two return whether a heartbeat is called for.
  bool send_tidings();
  bool read_tidings();
  void beat();
  void look_around();
  // Changes the report, and wakes the engine.
  void tell(const std::function<void(Report&)>& change);

  const Options options_;
  const std::int64_t writer_;
  Bell bell_;
  std::atomic<std::int64_t> broker_ = 0;  // 0 between sessions.
  std::atomic<std::int64_t> acknowledged_ = 0;
  std::atomic<std::int64_t> known_to_all_ = 0;
  std::atomic<std::int64_t> newest_seq_ = 0;
  std::atomic<std::int64_t> last_commit_ = 0;

  // The thread's own.
  Connection watch_;
  Leases leases_;
  KnownStore known_;
  std::int64_t last_broker_ = 0;
  std::int64_t acknowledged_there_ = 0;
  std::int64_t last_version_ = 0;
  Clock::time_point next_beat_;
  Clock::time_point next_look_;

  std::mutex mutex_;
  std::function<void()> wake_;
  std::optional<Joined> joined_;
  Connection::Backend backend_;  // Of the latest session, even if it never came about.
  Report report_;
  Tidings unsent_;

  std::jthread thread_;
};

}  // namespace holler::postgres
