#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <vector>

#include "broker/core/text/units.h"
#include "broker/session/admin.h"

namespace holler::server {

// The last hour of the statistics that the console has charts of. Any thread may use it.
class StatisticsHistory {
 public:
  static constexpr core::Duration kInterval = std::chrono::seconds(10);

  void add(const std::vector<session::Statistic>& figures);
  // The oldest is first.
  std::vector<session::PastStatistics> list() const;

 private:
  struct Sample {
    std::chrono::steady_clock::time_point time;
    std::vector<session::Statistic> figures;
  };

  mutable std::mutex mutex_;
  std::deque<Sample> samples_;
};

}  // namespace holler::server
