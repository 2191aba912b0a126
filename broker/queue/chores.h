#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>

#include "broker/queue/catalog.h"
#include "broker/queue/dispatcher.h"

namespace holler::queue {

// Commands that may take many commits: they do a step in each, so that other clients go on, and
// are answered when they are done.
class Chores {
 public:
  static constexpr std::size_t kJobsPerStep = 5000;

  Chores(Catalog& catalog, Dispatcher& dispatcher, Vault& disk, Events& events, const Time& now)
      : catalog_(catalog), dispatcher_(dispatcher), disk_(disk), events_(events), now_(now) {}

  void purge(const Command& command, Queue& queue) { start(command, queue, false); }
  void redrive(const Command& command, Queue& queue) { start(command, queue, true); }
  // Before the commit.
  void step();

  core::Refusal read_backup(const Command& command, bool from_start);
  // Before anything is changed in the next group.
  void step_backup();
  void leave(core::ClientId client);

  bool is_idle() const { return sweeps_.empty() && !backup_ticket_; }
  void fail(const core::Error& error);

 private:
  struct Sweep {
    core::ClientId client;
    Answer answer;
    std::string name;
    QueueId queue;
    JobStore::Mark before;
    bool redrive;
  };

  void start(const Command& command, Queue& queue, bool redrive);
  // False when it is done.
  bool step(Sweep& sweep);

  Catalog& catalog_;
  Dispatcher& dispatcher_;
  Vault& disk_;
  Events& events_;
  const Time& now_;
  std::list<Sweep> sweeps_;

  std::unique_ptr<Backup> backup_;
  core::ClientId backup_reader_ = 0;
  std::optional<std::uint64_t> backup_ticket_;
};

}  // namespace holler::queue
