#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "broker/session/admin.h"

namespace holler::pubsub {

// Finds the busiest topics of the last minute, in bounded time and memory.
//
// The first batches of each second are all counted. After those it counts a random sample, which
// gets sparser as the second goes on, and weighs each batch for those that it stands for. When it
// has too many topics, it forgets the quieter half. So counts are exact under light load, and
// estimates otherwise.
class TrafficCounter {
 public:
  static constexpr std::size_t kMaxTopics = 1024;
  static constexpr std::size_t kMaxListed = 100;

  // `on_busy` is called when it has counted something, and from then on needs tick().
  explicit TrafficCounter(std::function<void()> on_busy,
                          std::uint32_t seed = std::random_device()())
      : random_(seed), on_busy_(std::move(on_busy)) {}

  void count(core::NamespaceIndex ns, std::string_view topic, std::size_t messages,
             std::size_t bytes) {
    if (--batches_to_sample_ == 0) sample(ns, topic, messages, bytes);
  }
  // Once a second, for as long as it returns true.
  bool tick();
  // In no order.
  std::vector<session::TopicTraffic> list(core::NamespaceIndex ns) const;

 private:
  static constexpr std::size_t kPeriods = 6;
  static constexpr std::size_t kSecondsPerPeriod = 10;

  struct Totals {
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
  };
  struct Entry {
    Totals total;
    std::array<Totals, kPeriods> periods;
  };

  void sample(core::NamespaceIndex ns, std::string_view topic, std::size_t messages,
              std::size_t bytes);
  void forget_quieter_half();

  std::uint64_t batches_to_sample_ = 1;
  std::uint64_t stride_ = 1;  // How many batches each sample stands for.
  std::size_t samples_at_stride_ = 0;
  std::size_t seconds_ = 0;
  std::minstd_rand random_;
  std::unordered_map<std::string, Entry> topics_;  // Each key has its namespace in front.
  std::string key_;
  const std::function<void()> on_busy_;
};

// Adds up the rows of each topic, and returns the TrafficCounter::kMaxListed busiest in order.
std::vector<session::TopicTraffic> busiest_of(const std::vector<session::TopicTraffic>& rows);

}  // namespace holler::pubsub
