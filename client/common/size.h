#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace holler::usage {

// "512", "64KiB", "4 MB", "1g", "256Mi", "1.5Gi". Every unit is a power of 1,024. A fraction needs
// such a unit, and is rounded down to whole bytes.
inline std::optional<std::uint64_t> parse_size(std::string_view text) {
  constexpr std::uint64_t kLargest = std::uint64_t{1} << 50U;  // Leaves room to take percentages.
  constexpr std::string_view kDigits = "0123456789";
  constexpr std::string_view kBlanks = " \t";
  const auto take = [&text](std::string_view characters) {
    const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
    text.remove_prefix(taken.size());
    return taken;
  };
  take(kBlanks);
  const std::string_view whole = take(kDigits);
  const std::string_view point = take(".");
  const std::string_view fraction = take(kDigits);
  take(kBlanks);
  std::string unit(text.substr(0, text.find_last_not_of(kBlanks) + 1));
  for (char& c : unit) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;

  if (unit.ends_with('b')) unit.pop_back();
  if (unit.size() == 2 && unit.back() == 'i') unit.pop_back();
  const std::size_t power = unit.size() == 1 ? std::string_view("kmgt").find(unit) + 1 : 0;
  if (power == 0 && !unit.empty()) return std::nullopt;
  if (!point.empty() && (point.size() > 1 || fraction.empty() || power == 0)) return std::nullopt;

  const std::uint64_t factor = std::uint64_t{1} << (10 * power);
  std::uint64_t number = 0;
  const auto parsed = std::from_chars(whole.data(), whole.data() + whole.size(), number);
  if (parsed.ec != std::errc{} || number >= kLargest / factor) return std::nullopt;
  std::uint64_t rest = 0;
  for (std::size_t at = fraction.size(); at-- > 0;) {
    rest = (rest + static_cast<std::uint64_t>(fraction[at] - '0') * factor) / 10;
  }
  return number * factor + rest;
}

}  // namespace holler::usage
