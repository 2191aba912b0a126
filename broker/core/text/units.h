#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace holler::core {

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;

using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;

// Digits only.
std::optional<std::uint64_t> parse_number(std::string_view text);

// "250ms", "30s", "5m", "2h", "7d". A bare number is refused, because its unit would be a guess.
std::optional<Duration> parse_duration(std::string_view text);
std::string format_duration(Duration duration);

// In the largest unit that divides it, such as "64KiB". usage::parse_size reads it back.
std::string format_size(std::size_t bytes);

}  // namespace holler::core
