#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "broker/engine/api/commands.h"

namespace holler::engine {

// A queue as Holler's own protocols declare it: with backoff, a deadline and a dead-letter queue.
// A setting that is not stated has its default in a new queue, and may be anything in an existing
// one.
struct WorkQueue {
  std::string name;
  std::string pattern;
  std::optional<std::uint64_t> attempts;
  std::optional<std::uint64_t> max;
  std::optional<Duration> backoff;
  std::optional<Duration> deadline;
  std::optional<Duration> ttl;
  bool memory = false;
  bool temporary = false;
};

QueueSpec spec_of(const WorkQueue& queue);
// That of the NAME.dead which comes with a queue.
QueueSpec dead_letter_spec_of(const QueueSpec& queue);
DeclareQueue declare_work_queue(WorkQueue queue);

Refusal check_change(const ChangeQueue& change);
// Returns the settings that the change states.
SettingSet apply_change(const ChangeQueue& change, QueueSpec& spec);

}  // namespace holler::engine
