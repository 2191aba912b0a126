#include "tests/bench/trial.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace holler::bench {

Rig Trial::connect(const Broker& broker, Workload workload) const {
  return {broker.port(), contestant->dialect, std::move(workload), broker.handshake()};
}

Cost Trial::flood(const Broker& broker, Rig& rig) const {
  // A slow broker would need seconds to work off a full window of warm-up.
  const std::size_t window = rig.workload().window;
  rig.flood(warm_up(), std::max<std::size_t>(window / 8, 1));
  const Meter meter(broker, rig);
  rig.flood(duration, window);
  const Cost cost = meter.per_delivery();
  rig.audit();
  return cost;
}

Meter::Meter(const Broker& broker, std::function<std::uint64_t()> count_deliveries)
    : broker_(broker.process()), count_deliveries_(std::move(count_deliveries)) {}

Cost Meter::per_delivery() const {
  const auto deliveries = static_cast<double>(count_deliveries_() - delivered_);
  return {.elapsed = seconds_since(start_) / deliveries,
          .broker_cpu = (broker_.cpu_seconds() - broker_cpu_) / deliveries,
          .generator_cpu = (own_cpu_seconds() - generator_cpu_) / deliveries};
}

double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double rank = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  const std::size_t above = std::min(below + 1, values.size() - 1);
  return std::lerp(values.at(below), values.at(above), rank - std::floor(rank));
}

double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

}  // namespace holler::bench
