#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "tests/bench/options.h"
#include "tests/bench/row.h"

namespace holler::bench {

// One contestant's runs of one row. After a failure it has no figures at all.
struct Entry {
  const Contestant* contestant;
  std::vector<Sample> samples;
  std::optional<std::string> failure;

  [[nodiscard]] std::optional<double> median_value(std::size_t figure) const;
  [[nodiscard]] std::optional<Cost> median_cost() const;
};

struct RowResult {
  const Row* row;
  std::vector<Entry> entries;

  [[nodiscard]] const Entry* find(const Contestant& contestant) const;
  [[nodiscard]] std::optional<double> holler_value(std::size_t figure) const;
};

struct Results {
  Settings settings;
  std::vector<Contestant> contestants;
  std::vector<std::string> versions;  // of the contestants
  std::vector<RowResult> rows;
};

// The cells that judge Holler's figure; each is empty where there is nothing to say.
struct Judgement {
  std::string ratio;
  std::string target;
  std::string verdict;
};

Judgement judge(const RowResult& result, std::size_t figure);

// Three significant digits, or all the digits of a whole number.
std::string format_value(double value, const Unit& unit);

}  // namespace holler::bench
