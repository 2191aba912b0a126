#include "broker/core/text/units.h"

#include <array>
#include <charconv>
#include <cstdint>
#include <span>

#include "broker/core/text/text.h"

namespace holler::core {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

// Largest first.
constexpr auto kTimeUnits = std::to_array<Unit>(
    {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}});
constexpr auto kSizeUnits = std::to_array<Unit>(
    {{"TiB", kMiB * kMiB}, {"GiB", kMiB * kKiB}, {"MiB", kMiB}, {"KiB", kKiB}, {"B", 1}});

std::string format(std::uint64_t value, std::span<const Unit> units) {
  for (const Unit& unit : units) {
    if (unit.factor == 1 || (value != 0 && value % unit.factor == 0)) {
      return std::to_string(value / unit.factor).append(unit.name);
    }
  }
  return {};
}

}  // namespace

std::optional<std::uint64_t> parse_number(std::string_view text) {
  std::uint64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [rest, failure] = std::from_chars(text.data(), end, number);
  return failure == std::errc{} && rest == end ? std::optional(number) : std::nullopt;
}

std::optional<Duration> parse_duration(std::string_view text) {
  // Leaves room to count the milliseconds in nanoseconds.
  constexpr std::uint64_t kLargest = std::uint64_t{1} << 42U;
  text = trim_blanks(text);
  std::uint64_t number = 0;
  const auto [rest, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failure != std::errc{}) return std::nullopt;
  const std::string_view suffix = trim_blanks({rest, text.data() + text.size()});
  for (const Unit& unit : kTimeUnits) {
    if (equal_ignoring_case(suffix, unit.name) && number <= kLargest / unit.factor) {
      return Duration(number * unit.factor);
    }
  }
  return std::nullopt;
}

std::string format_duration(Duration duration) {
  return format(static_cast<std::uint64_t>(duration.count()), kTimeUnits);
}

std::string format_size(std::size_t bytes) { return format(bytes, kSizeUnits); }

}  // namespace holler::core
