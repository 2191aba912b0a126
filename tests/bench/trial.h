#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "tests/bench/contestant.h"
#include "tests/bench/rig.h"

namespace holler::bench {

// The time that one delivery took, in seconds.
struct Cost {
  double elapsed = 0;
  double broker_cpu = 0;
  double generator_cpu = 0;
};

// One contestant's turn at a row.
struct Trial {
  const Contestant* contestant;
  cpu_set_t broker_cpus;
  Seconds duration;

  [[nodiscard]] Broker start(const Tuning& tuning = {}) const {
    return {*contestant, tuning, broker_cpus};
  }
  [[nodiscard]] Rig connect(const Broker& broker, Workload workload) const;
  [[nodiscard]] Seconds warm_up() const { return duration / 10; }

  // Warms up, floods for the duration, and audits.
  Cost flood(const Broker& broker, Rig& rig) const;
};

// Times deliveries from when it is made.
class Meter {
 public:
  Meter(const Broker& broker, std::function<std::uint64_t()> count_deliveries);
  Meter(const Broker& broker, const Rig& rig) : Meter(broker, [&rig] { return rig.delivered(); }) {}
  [[nodiscard]] Cost per_delivery() const;

 private:
  const Process& broker_;
  std::function<std::uint64_t()> count_deliveries_;
  std::uint64_t delivered_ = count_deliveries_();
  double broker_cpu_ = broker_.cpu_seconds();
  double generator_cpu_ = own_cpu_seconds();
  Clock::time_point start_ = Clock::now();
};

// Interpolates between the two nearest values, of which there must be at least one.
double quantile(std::vector<double> values, double fraction);
double median(std::vector<double> values);

}  // namespace holler::bench
