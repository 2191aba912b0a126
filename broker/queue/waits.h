#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/queue/intake.h"

namespace holler::queue {

// A command, and how far it has come if it has had to wait.
struct Task {
  struct Progress {
    std::uint64_t count = 0;
    std::vector<Mishap> mishaps;
    const Vault* vault = nullptr;  // These three are a purge's.
    QueueId queue = 0;
    JobStore::Mark before = 0;
    std::optional<Answer> answer;  // It is done, but other brokers do not know yet.
  };

  Command command;
  std::unique_ptr<Progress> progress;
};

// The clients whose next command cannot be finished now, each with the commands behind it.
class Waits {
 public:
  Waits(Events& events, const Time& now, std::size_t memory_limit);

  // With no shortage, it goes on in the next group.
  void start(Task task, std::optional<Shortage> shortage, std::string reason);
  // It goes on once other brokers know of the catalog as it is now.
  void await_others(Task task, Vault& shared);
  void look_now() { next_look_ = now_; }
  // Takes the task if it must stay behind one that waits.
  bool hold_up(Task& task);
  // Puts those that can go on at the front.
  void resume(std::deque<Task>& tasks);
  Time next_look() const;
  // The largest shortage there that is waited for, or 0.
  std::size_t most_wanted_of(const Vault& vault) const;
  void leave(core::ClientId client);

  void committed();
  // What they did in this group is undone.
  void fail(const core::Error& error);

 private:
  struct Wait {
    std::vector<Task> tasks;
    std::optional<Shortage> shortage;
    Time since;
    const Vault* shared = nullptr;
    std::int64_t catalog_version = 0;
  };

  bool can_go_on(const Wait& wait) const;

  Events& events_;
  const Time& now_;
  const std::size_t headroom_;
  std::map<core::ClientId, Wait> waits_;
  Time next_look_;
  std::vector<core::ClientId> begun_;  // In this group.
  std::vector<Wait> left_;             // The vaults may point into them until the commit.
};

}  // namespace holler::queue
