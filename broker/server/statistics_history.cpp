#include "broker/server/statistics_history.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <string_view>

namespace holler::server {
namespace {

constexpr std::size_t kMaxSamples = std::chrono::hours(1) / StatisticsHistory::kInterval + 1;
constexpr auto kRecordedFigures = std::to_array<std::string_view>(
    {"connections", "paused_publishers", "messages_in", "messages_out", "bytes_in", "bytes_out"});

}  // namespace

void StatisticsHistory::add(const std::vector<session::Statistic>& figures) {
  const std::scoped_lock lock(mutex_);
  if (samples_.size() == kMaxSamples) samples_.pop_front();
  samples_.push_back({std::chrono::steady_clock::now()});
  std::ranges::copy_if(figures, std::back_inserter(samples_.back().figures), [](const auto& each) {
    return std::ranges::count(kRecordedFigures, each.name) > 0;
  });
}

std::vector<session::PastStatistics> StatisticsHistory::list() const {
  const std::scoped_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  std::vector<session::PastStatistics> all;
  all.reserve(samples_.size());
  for (const auto& [time, figures] : samples_) {
    all.push_back({std::chrono::floor<core::Duration>(now - time), figures});
  }
  return all;
}

}  // namespace holler::server
