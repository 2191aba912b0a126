#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker/engine/output_room.h"
#include "broker/engine/publish/intake.h"

namespace holler::engine {

// A command, and how far it has come if it has had to wait.
struct Task {
  struct Progress {
    std::uint64_t count = 0;
    std::uint64_t committed = 0;  // Of that count.
    std::vector<PublishFailure> failures;
    const BufferedStore* vault = nullptr;  // These three are for a purge or a redrive.
    QueueId queue = 0;
    JobStore::Mark before = 0;
    std::optional<Answer> answer;  // It is over, but has not been answered.
  };

  // What it has done so far. The mishaps are moved.
  Answer take_answer(core::Refusal refusal);

  Command command;
  std::unique_ptr<Progress> progress;
  bool has_new_rights = false;  // Its user has changed since a shard permitted it.
  std::uint64_t place = 0;      // Among those that wait. It keeps that if it must wait again.
};

// Turns it into a refusal that counts only what earlier groups have done.
void undo(Answer& answer, const core::Error& error);

// The clients whose next command cannot be finished now, each with the commands behind it.
class BlockedClients {
 public:
  BlockedClients(Events& events, OutputRoom& output, const Time& now, std::size_t memory_limit);

  // These leave the task empty. One that has overtaken others joins them, and soon tries again.
  void await_next_group(Task& task);
  void await_room(Task& task, Shortage shortage, std::string reason);
  void await_output(Task& task);
  // It goes on once other brokers know of the catalog as it is now.
  void await_others(Task& task, BufferedStore& shared);
  // Takes the task if it must stay behind one that waits.
  bool hold_up(Task& task);
  // Takes the task if its client waits at all. A client has only one wait, so this is for a task
  // that could overtake, but needs a wait of its own.
  bool join(Task& task);

  void look_now() { next_look_ = now_; }
  // Puts those that can go on at the front.
  void resume(std::deque<Task>& tasks);
  Time next_look() const;
  void shift_timers(Duration step);
  // The largest shortage there that is waited for, or 0.
  std::size_t most_wanted_of(const BufferedStore& vault) const;
  // Whether what the client says about its jobs is kept waiting.
  bool holds_settlements_of(core::ClientId client) const;
  // Whether any waits only for the next group.
  bool has_steps_left() const;

  std::vector<std::pair<core::ClientId, std::string>> users() const;
  void restrict(core::ClientId client, const std::shared_ptr<const core::User>& user);
  void abandon(core::ClientId client, const Abandon& order);
  // Why the client's commands may not wait for room, if it is closing.
  core::Refusal refusal_to_wait(core::ClientId client) const;
  void forget(core::ClientId client) { closing_.erase(client); }

  void committed();
  // What they did in this group is undone.
  void fail(const core::Error& error);

 private:
  enum class Cause : std::uint8_t { kNextGroup, kStoreIsFull, kOutput, kOtherBrokers };
  struct Wait {
    Cause cause = Cause::kNextGroup;
    std::vector<Task> tasks;
    Shortage shortage;
    Time since;
    const BufferedStore* shared = nullptr;
    std::int64_t catalog_version = 0;
    bool has_overtaker = false;
  };

  Wait& start(Task& task, Cause cause);
  bool join_as_overtaker(Task& task);
  static bool may_overtake(const Order& order, const Wait& wait);
  bool can_go_on(const Wait& wait, bool has_output) const;
  // It goes on in the next group, whatever it waited for.
  void release(core::ClientId client, Wait& wait);
  void refuse_publishes(core::ClientId client, ChannelId channel, const core::Error& error);

  Events& events_;
  OutputRoom& output_;
  const Time& now_;
  const std::size_t headroom_;
  std::map<core::ClientId, Wait> waits_;
  std::set<core::ClientId> closing_;
  Time next_look_;
  bool wants_output_ = false;
  std::uint64_t last_place_ = 0;
  std::vector<core::ClientId> begun_;  // In this group.
  std::vector<Task> refused_;          // The vaults may point into them until the commit.
};

}  // namespace holler::engine
