#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "broker/engine/api/types.h"

namespace holler::engine {

// How many bytes one group of commands may still send to clients. When the budget is short, the
// kinds of output that had to wait each get a whole group to themselves, in rotation.
class OutputBudget {
 public:
  enum class Use : std::uint8_t { kJobs, kReplays, kAnswers, kBackup };
  // How many bytes clients' backlogs can still take.
  struct Room {
    std::function<std::size_t()> for_any;    // Without it, there is no limit.
    std::function<std::size_t()> for_small;  // Includes the reserve. Without it, there is none.
  };

  // Output up to this size may use a reserve, so that large items cannot hold it up.
  static constexpr std::size_t kSmall = 64 * core::kKiB;

  OutputBudget(const Room& room, const Time& now) : room_(room), now_(now) {}

  // With `only_reserve`, the rest is left for the other lane. Returns whether the group has any
  // budget besides the reserve.
  bool begin_group(bool only_reserve);
  bool has_waiters() const { return !waiting_uses_.empty() && left() == 0; }
  // Returns how much has been taken since the last call.
  std::size_t end_group();

  // Whether one more item may go, however large. If not, the caller must ask again in every group.
  bool ask(Use use);
  bool has_reserve() const { return budget_with_reserve_ > taken_bytes_; }
  // For a use that has more to send, but cannot in this group.
  void wait(Use use);
  void take(std::size_t bytes) { taken_bytes_ += bytes; }
  std::size_t left() const { return budget_ > taken_bytes_ ? budget_ - taken_bytes_ : 0; }
  Time next_run() const;

 private:
  const Room& room_;
  const Time& now_;
  std::size_t budget_ = SIZE_MAX;
  std::size_t budget_with_reserve_ = 0;
  std::size_t taken_bytes_ = 0;
  std::vector<Use> waiting_uses_;  // The one that has waited longest first.
  std::optional<Use> only_use_;    // The one whose turn it is, if some have had to wait.
};

}  // namespace holler::engine
