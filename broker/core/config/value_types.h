#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/core/config/setting.h"
#include "broker/core/text/text.h"
#include "broker/core/text/units.h"

// The common types of settings. Addresses are in net/config/address_types.h.
namespace holler::core {

ValueType<std::size_t> count_up_to(std::size_t max);
ValueType<std::size_t> size_from(std::size_t min, std::size_t max = SIZE_MAX);
ValueType<Duration> time_from(Duration min);
ValueType<Duration> time_between(Duration min, Duration max);
// `what` is "file" or "directory".
ValueType<std::filesystem::path> path_to(std::string_view placeholder, std::string_view what);

// true, yes, on or 1, and their opposites.
std::optional<bool> parse_switch(std::string_view text);
ValueType<bool> on_or_off();

// One of several words. If a value has more than one, the first is shown.
template <class T>
ValueType<T> choice(std::string_view placeholder, std::string expected,
                    const std::vector<std::pair<std::string_view, T>>& names) {
  return {placeholder, std::move(expected),
          [=](std::string_view text) -> std::optional<T> {
            for (const auto& [name, value] : names) {
              if (equal_ignoring_case(text, name)) return value;
            }
            return std::nullopt;
          },
          [=](const T& value) {
            return std::string(
                std::ranges::find(names, value, &std::pair<std::string_view, T>::second)->first);
          }};
}

// At least `min_count` items, with commas between them.
template <class T>
ValueType<std::vector<T>> list_of(
    std::string expected, const std::function<std::optional<T>(std::string_view)>& parse_item,
    std::size_t min_count = 0) {
  return {kListPlaceholder, std::move(expected),
          [=](std::string_view text) -> std::optional<std::vector<T>> {
            std::vector<T> items;
            while (!text.empty()) {
              std::optional<T> item = parse_item(trim_blanks(take_until(text, ',')));
              if (!item) return std::nullopt;
              items.push_back(std::move(*item));
            }
            return items.size() >= min_count ? std::optional(items) : std::nullopt;
          },
          [](const std::vector<T>& items) {
            std::string text;
            for (const T& item : items) {
              text.append(text.empty() ? "" : ",").append(std::string(item));
            }
            return text;
          }};
}

ValueType<std::vector<std::string>> pattern_list();

std::string in_lower_case(std::string_view text);

}  // namespace holler::core
