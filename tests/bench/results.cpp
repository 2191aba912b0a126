#include "tests/bench/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace holler::bench {
namespace {

constexpr std::size_t kPeers = 3;

std::string format_number(double number) {
  if (std::abs(number) < 99.95) return fmt::format("{:.3g}", number);
  std::string digits = fmt::format("{:.0f}", std::abs(number));
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return fmt::format("{}{}", number < 0 ? "-" : "", digits);
}

bool at_least_as_good(double value, double other, const Unit& unit) {
  return unit.more_is_better ? value >= other : value <= other;
}

struct BestPeer {
  std::string name;
  double value = 0;
  std::size_t rivals = 0;
};

BestPeer best_peer(const RowResult& result, std::size_t figure) {
  const std::optional<Target>& target = result.row->figures[figure].target;
  const std::string_view only = target ? target->peer : "";
  BestPeer best;
  for (const Entry& entry : result.entries) {
    const std::optional<double> value = entry.median_value(figure);
    if (entry.contestant->role != Role::kPeer || !value) continue;
    if (!only.empty() && entry.contestant->name != only) continue;
    if (best.rivals++ == 0 ||
        at_least_as_good(*value, best.value, result.row->figures[figure].unit)) {
      best.name = entry.contestant->name;
      best.value = *value;
    }
  }
  return best;
}

}  // namespace

std::optional<double> Entry::median_value(std::size_t figure) const {
  if (failure) return std::nullopt;
  std::vector<double> values;
  values.reserve(samples.size());
  for (const Sample& sample : samples) values.push_back(sample.values.at(figure));
  return median(std::move(values));
}

std::optional<Cost> Entry::median_cost() const {
  if (failure || !samples.front().cost) return std::nullopt;
  const auto median_of = [this](double Cost::* part) {
    std::vector<double> values;
    values.reserve(samples.size());
    for (const Sample& sample : samples) values.push_back(sample.cost.value_or(Cost{}).*part);
    return median(std::move(values));
  };
  return Cost{median_of(&Cost::elapsed), median_of(&Cost::broker_cpu),
              median_of(&Cost::generator_cpu)};
}

const Entry* RowResult::find(const Contestant& contestant) const {
  const auto entry = std::ranges::find(entries, &contestant, &Entry::contestant);
  return entry == entries.end() ? nullptr : &*entry;
}

std::optional<double> RowResult::holler_value(std::size_t figure) const {
  for (const Entry& entry : entries) {
    if (entry.contestant->role == Role::kHoller) return entry.median_value(figure);
  }
  return std::nullopt;
}

Judgement judge(const RowResult& result, std::size_t figure) {
  const auto& [label, unit, target] = result.row->figures[figure];
  const std::optional<double> value = result.holler_value(figure);
  const BestPeer peer = best_peer(result, figure);
  Judgement judgement;
  if (value && peer.rivals > 0) {
    judgement.ratio = fmt::format("{} {}", format_value(*value / peer.value, kFactor), peer.name);
  }
  if (!target) return judgement;

  judgement.target = (unit.more_is_better ? "≥ " : "≤ ") +
                     format_value(target->bound, target->against_peers ? kFactor : unit);
  if (!value || (target->against_peers && peer.rivals == 0)) return judgement;
  const double bound = target->against_peers ? target->bound * peer.value : target->bound;
  if (!at_least_as_good(*value, bound, unit)) {
    judgement.verdict = "**missed**";
  } else if (target->against_peers && target->peer.empty() && peer.rivals < kPeers &&
             result.row->participants != Participants::kLibraries) {
    judgement.verdict = fmt::format("met against {} of {} peers", peer.rivals, kPeers);
  } else {
    judgement.verdict = "met";
  }
  return judgement;
}

std::string format_value(double value, const Unit& unit) {
  const double shown = value * unit.scale;
  if (unit.suffix != kPerSecond.suffix) return format_number(shown).append(unit.suffix);
  return shown >= 1e6 ? format_number(shown / 1e6) + " M/s" : format_number(shown / 1e3) + " k/s";
}

}  // namespace holler::bench
