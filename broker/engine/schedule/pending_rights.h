#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "broker/engine/schedule/task.h"

namespace holler::engine {

// New rights apply from the moment that they are submitted, and so also to the client's commands
// which are ahead of the UpdateRights. This keeps them until that command has run in every lane it
// must.
class PendingRights {
 public:
  void add(const Task& update, UserPtr user) {
    Entry& entry = entries_[update.submission.client];
    entry = {std::move(user), update.sequence, entry.updates + 1};
  }

  void apply_to(Task& task) const {
    if (entries_.empty()) return;
    const auto found = entries_.find(task.submission.client);
    if (found == entries_.end() || task.sequence > found->second.sequence) return;
    task.submission.user = found->second.user;
    task.has_new_rights = true;
  }

  void finish(ClientId client) {
    if (--entries_.at(client).updates == 0) entries_.erase(client);
  }

 private:
  struct Entry {
    UserPtr user;  // The latest.
    std::uint64_t sequence = 0;
    std::size_t updates = 0;
  };

  std::unordered_map<ClientId, Entry> entries_;
};

}  // namespace holler::engine
