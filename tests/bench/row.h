#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/bench/trial.h"

namespace holler::bench {

struct Unit {
  std::string_view suffix;
  double scale = 1;  // from a measured value to a shown one
  bool more_is_better = false;
};

inline constexpr Unit kPerSecond{.suffix = "/s", .more_is_better = true};
inline constexpr Unit kShare{.suffix = "%", .scale = 100, .more_is_better = true};
inline constexpr Unit kFactor{.suffix = "×"};
inline constexpr Unit kNanoseconds{.suffix = " ns", .scale = 1e9};
inline constexpr Unit kMicroseconds{.suffix = " µs", .scale = 1e6};
inline constexpr Unit kMilliseconds{.suffix = " ms", .scale = 1e3};
inline constexpr Unit kBytes{.suffix = " B"};
inline constexpr Unit kKibibytes{.suffix = " KiB", .scale = 1.0 / 1024};
inline constexpr Unit kMebibytes{.suffix = " MiB", .scale = 1.0 / kMiB};

// A bound on Holler's value: a floor where more is better, otherwise a ceiling.
struct Target {
  double bound;
  bool against_peers;     // the bound is a multiple of the best peer's value
  std::string_view peer;  // if set, the only one that counts
};

inline Target times_best_peer(double factor) { return {factor, true}; }
inline Target times_peer(std::string_view peer, double factor) { return {factor, true, peer}; }
inline Target absolute(double value) { return {value, false}; }

struct Figure {
  std::string label;
  Unit unit;
  std::optional<Target> target;
};

// What one run measured.
struct Sample {
  std::vector<double> values;  // one for each of the row's figures
  std::optional<Cost> cost;
};

enum class Participants : std::uint8_t {
  kEveryone,
  kHollerAndOnePeer,  // Holler, and the peer that the first figure's target names
  kBrokers,           // the work needs routing, which the relay cannot do
  kLibraries,         // those whose client library is here
  kProducers,         // those with a durable queue
  kWorkers,           // those whose jobs the generator can also take
  kTls,               // those that are set up for TLS here
  kAmqp,
  kHollerAlone,
};

// One experiment, which yields one or more figures.
struct Row {
  std::string name;
  std::string group;
  std::string method;
  std::vector<Figure> figures;
  std::function<Sample(const Trial&)> measure;
  Participants participants = Participants::kEveryone;
  bool pinned = true;
  std::size_t most_runs = SIZE_MAX;
  bool only_by_name = false;  // too slow to run by default, or with its group
};

std::vector<Row> speed_rows();
std::vector<Row> library_rows();
std::vector<Row> security_rows();
std::vector<Row> durable_rows();
std::vector<Row> growth_rows();
Row presence_row();
std::vector<Row> cluster_rows();

}  // namespace holler::bench
