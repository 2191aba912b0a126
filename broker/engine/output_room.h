#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "broker/core/limits.h"
#include "broker/engine/api/types.h"

namespace holler::engine {

// How many bytes one group of commands may still send to clients. When that runs out, the kinds of
// output that had to wait get a group each, in turn.
class OutputRoom {
 public:
  enum class Use : std::uint8_t { kJobs, kReplays, kAnswers, kBackup };

  using Measure = std::function<std::size_t()>;
  static constexpr std::size_t kSmall = 64 * core::kKiB;

  // Without `measure`, there is no limit. Without `measure_small`, there is no reserve.
  OutputRoom(Measure measure, Measure measure_small, const Time& now);

  void begin_group();
  // Whether one more item may go, however large. If not, it must ask again in every group.
  bool ask(Use use);
  // Whether what is known to be small may go all the same.
  bool has_reserve() const { return small_room_ > taken_; }
  // It has more to send, but cannot in this group.
  void wait(Use use);
  void take(std::size_t bytes) { taken_ += bytes; }

  std::size_t left() const { return room_ > taken_ ? room_ - taken_ : 0; }
  std::size_t taken() const { return taken_; }
  Time next_look() const;

 private:
  Measure measure_;
  Measure measure_small_;
  const Time& now_;
  std::size_t room_ = SIZE_MAX;
  std::size_t small_room_ = 0;
  std::size_t taken_ = 0;
  std::vector<Use> waiting_;  // The longest first.
  std::optional<Use> turn_;
};

}  // namespace holler::engine
