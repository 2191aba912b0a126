#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "client/src/receive/batch.h"
#include "holler/v1/frames.pb.h"

namespace holler::detail {

// Touches the jobs that wait in the library or run in a pool, so that their deadlines do not pass,
// and marks those as lost that the broker has taken back. Not thread-safe.
//
// The waiting jobs of a consumer that is stuck are given up instead, so that other workers get
// them.
class JobRenewer {
 public:
  // Set in the id of its Settle frames.
  static constexpr std::uint64_t kRenewalId = std::uint64_t{1} << 61U;

  void add(const JobRef& job);
  // When take_frames() has work to do.
  Deadline next_due() const;
  // Appends the frames that are due on that connection. True if a waiting job is lost.
  [[nodiscard]] bool take_frames(std::uint64_t connection, Deadline now, std::string& out);
  // The same result.
  [[nodiscard]] bool on_result(const v1::Result& result);
  void on_connection_ended(std::uint64_t connection);

 private:
  struct Connection {
    std::vector<JobRef> jobs;
    std::size_t sweep_at = 0;  // The number of jobs at which the settled ones are removed.
    Deadline next_due = Deadline::max();
  };

  void send(std::vector<JobRef> jobs, std::string& out);

  std::map<std::uint64_t, Connection> connections_;
  std::map<std::uint64_t, std::vector<JobRef>> unanswered_;  // By frame id.
  std::uint64_t last_id_ = kRenewalId;
};

}  // namespace holler::detail
