#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/src/receive/batch.h"
#include "client/src/send/pending_frame.h"
#include "holler/v1/frames.pb.h"

namespace holler::detail {

// What to do with a job: acknowledge it, retry it, and so on.
struct Settlement {
  v1::Settle::Verdict kind;
  std::optional<Duration> delay{};
  std::string error{};

  bool operator==(const Settlement&) const = default;
};

// Groups consecutive jobs that are settled in the same way into one Settle frame. Not thread-safe.
class SettleBatcher {
 public:
  static constexpr std::size_t kLargestGroup = 4096;

  struct Group {
    // Appends the frame. With id 0, the broker answers only if it refuses.
    void encode(std::uint64_t id, std::string& out) const;

    Settlement settlement;
    std::vector<std::uint64_t> jobs{};
    PendingFrame pending{.kind = PendingFrame::Kind::kSettle};
  };

  bool empty() const { return groups_.empty(); }
  bool has_jobs_of(std::uint64_t connection) const;
  // Returns the frame that the job has joined.
  PendingFrame& add(const JobRef& job, const Settlement& settlement);
  std::vector<Group> take() { return std::exchange(groups_, {}); }
  // Appends each group of that connection as a frame with id 0.
  void take_frames(std::uint64_t connection, std::string& out);
  void discard(std::uint64_t connection);

 private:
  std::vector<Group> groups_;
};

}  // namespace holler::detail
