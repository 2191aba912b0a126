#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "broker/engine/backups.h"
#include "broker/engine/blocked_clients.h"
#include "broker/engine/catalog/catalog.h"
#include "broker/engine/catalog/declarations.h"
#include "broker/engine/dispatch/dispatcher.h"
#include "broker/engine/history/follower.h"
#include "broker/engine/history/replays.h"
#include "broker/engine/publish/intake.h"

namespace holler::engine {

// Queues and history. It has no thread and no clock of its own: commands and the time go in, and
// events come out once the group of commands that caused them is committed.
class Engine {
 public:
  using Permit = std::function<core::Refusal(const core::User&, const Order&)>;

  struct Setup {
    BufferedStore::Opener open_disk;
    BufferedStore::Opener open_memory;
    bool disk_exists = false;         // If not, it is opened when something first needs it.
    std::size_t window = core::kMiB;  // Jobs, or history, that may wait for one client's socket.
    std::function<void(std::string_view)> warn;
    FieldsReader read_fields = nullptr;  // Without it, headers exchanges see OwnedMessage::headers.
    std::size_t memory_limit = SIZE_MAX;  // That of the store in memory.
    Caps caps;
    // For dead letters, and what other brokers have taken. Without it, there are no users.
    UserFinder find_user;
    // Called on any thread when other brokers have given run() something to do.
    std::function<void()> wake;
    // The bytes that may still be added to all clients' backlogs. Without it, there is no limit.
    std::function<std::size_t()> output_room;
    // The same with a reserve, for what is known to be small. Without it, there is no reserve.
    std::function<std::size_t()> small_output_room;
    // The checks that a shard has made, for a command whose client's rights have since changed.
    Permit permit = [](const core::User&, const Order&) { return core::Refusal(); };
    // Asked once a second until the disk is open, as a store may be moved into its place.
    std::function<bool()> has_disk_appeared = [] { return false; };
    // Whether subscribers are so far behind that publishers are paused.
    std::function<bool()> are_backlogs_full = [] { return false; };
  };
  struct Status {
    bool healthy = true;  // The disk works and has room.
    std::uint64_t queues = 0;
    std::uint64_t jobs_held = 0;
    std::uint64_t damaged_messages = 0;
    std::uint64_t commits = 0;     // Those that wrote to the disk.
    std::size_t output_bytes = 0;  // What the last group took of the output room.
  };

  // Throws StoreError if the store on disk exists and cannot be opened.
  Engine(Setup setup, Time now);

  void submit(Command command);
  // Runs one group. The time must not go back, but for what shift_clock() has been told.
  Events run(Time now);
  // The clock has been set, or the machine has slept. Stored times keep their place on the clock,
  // and running timers keep the time that they have left.
  void shift_clock(Duration step);
  // The users have been reloaded. Their rights apply before any command that has not run, as a
  // client's own Restrict may come later than what another shard sends.
  void reload_rights();
  // When run() next has something to do, even if nothing is submitted.
  Time next_run() const;
  bool has_commands() const { return !waiting_.empty() || waits_.has_steps_left(); }
  const Status& status() const { return status_; }

 private:
  struct Runner;
  struct NewRights {
    std::shared_ptr<const core::User> user;
    std::size_t orders = 0;  // How many Restricts have not run yet.
  };

  void restrict_first(core::ClientId client, std::shared_ptr<const core::User> user);
  void run_commands();
  void run(Task& task);
  // Deals with the dead letters and the abandoned queues of the last step.
  void follow_up();
  // Runs the client's settlements that wait to be tried again, before its jobs would go back.
  void settle_undone(core::ClientId client);
  void tidy();
  void refuse_group(const core::Error& refusal);
  void recover(const StoreError& error);
  void drop(Queue& queue);
  std::shared_ptr<Results> list(const Command& command);

  // For a store that other brokers use too.
  void check_in();
  void follow_catalog();
  void wake_shared(const SharedStore::News& news);
  void expect_ids();
  bool concerns_others(const Order& order);
  // Makes sure that it acts on the latest catalog.
  core::Refusal prepare_shared_change();
  void hold_back(Task& task, Answer answer);

  Time now_;
  std::function<void(std::string_view)> warn_;
  Permit permit_;
  UserFinder find_user_;
  std::function<bool()> has_disk_appeared_;
  Events events_;
  OutputRoom output_;
  BufferedStore disk_;
  BufferedStore memory_;
  Catalog catalog_;
  Declarations declarations_;
  Dispatcher dispatcher_;
  Intake intake_;
  Follower follower_{disk_, memory_, intake_, events_};
  Replays replays_;
  Backups backups_;
  BlockedClients waits_;

  std::deque<Task> waiting_;
  // They apply from when they are submitted, and so to the commands that are ahead of them.
  std::unordered_map<core::ClientId, NewRights> new_rights_;
  // The clients whose exclusive queues have lost bindings to new rights in this group.
  std::unordered_map<core::ClientId, std::shared_ptr<const core::User>> unbound_;
  std::vector<Command> retries_;  // Undone with nobody to tell, and run again after the rest.
  std::vector<Command> reaped_;   // Would drop the queues that were abandoned in this group.
  std::size_t started_ = 0;       // How many of those belong to this group.
  std::size_t finished_ = 0;      // One fewer while a command runs.
  std::size_t bytes_read_ = 0;
  Time next_tidy_;
  Time resting_until_;   // After an error, so that a failing disk is not hammered.
  Time next_round_;      // Of the shared queues that have no consumer here.
  std::string absence_;  // The last that was logged.
  Status status_;
};

}  // namespace holler::engine
