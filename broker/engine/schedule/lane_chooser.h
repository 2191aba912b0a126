#pragma once

#include <cstdint>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/commands/backups.h"
#include "broker/engine/dispatch/settler.h"
#include "broker/engine/history/replays.h"
#include "broker/engine/schedule/task.h"

namespace holler::engine {

enum class LaneChoice : std::uint8_t {
  kMemory,
  kDurable,
  kEither,  // A Publish may still find in the memory lane that it needs the other.
};

// Decides which lane a command must run in, as things stand.
class LaneChooser {
 public:
  struct Parts {
    const Lane& durable_lane;
    Catalog& catalog;
    Workers& workers;
    Settler& settler;
    const Replays& replays;
    const Backups& backups;
  };

  explicit LaneChooser(const Parts& parts) : parts_(parts) {}

  LaneChoice choose(const Task& task, const Lane& current) const;
  // Whether it may add to what the durable store has declared, or remove from it.
  bool changes_durable_catalog(const Submission& from) const;
  // Whether the client has a replay or a backup under way.
  bool is_reading(ClientId client) const;

 private:
  bool depends_on_uncommitted_change(const Submission& from, LaneChoice choice) const;
  bool has_shared_history() const;
  LaneChoice by_queue(NamespaceIndex ns, std::string_view name) const;
  LaneChoice by_consumers_and_held_jobs(const Task& task, std::optional<ScopeId> scope) const;

  const Parts parts_;
};

}  // namespace holler::engine
