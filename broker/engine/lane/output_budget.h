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
  using Measure = std::function<std::size_t()>;

  // Output up to this size may use a reserve, so that large items cannot hold it up.
  static constexpr std::size_t kSmall = 64 * core::kKiB;

  // Without `measure`, there is no limit. Without `measure_with_reserve`, there is no reserve.
  OutputBudget(Measure measure, Measure measure_with_reserve, const Time& now);

  // With `yields`, the group gets only the reserve, and the rest is left for the other lane.
  // Returns whether it has any budget.
  bool begin_group(bool yields);
  bool has_waiters() const { return !waiting_.empty() && left() == 0; }
  // Returns how much has been taken since the last call.
  std::size_t end_group();

  // Whether one more item may go, however large. If not, the caller must ask again in every group.
  bool ask(Use use);
  bool has_reserve() const { return with_reserve_ > taken_; }
  // For a use that has more to send, but cannot in this group.
  void wait(Use use);
  void take(std::size_t bytes) { taken_ += bytes; }
  std::size_t left() const { return budget_ > taken_ ? budget_ - taken_ : 0; }
  Time next_run() const;

 private:
  Measure measure_;
  Measure measure_with_reserve_;
  const Time& now_;
  std::size_t budget_ = SIZE_MAX;
  std::size_t with_reserve_ = 0;
  std::size_t taken_ = 0;
  std::vector<Use> waiting_;  // The one that has waited longest first.
  std::optional<Use> only_use_;
};

}  // namespace holler::engine
