#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <span>
#include <vector>

#include "broker/store/job_store.h"

// For doing with one statement what several jobs need alike.
namespace holler::store {

// Removes and returns the first items, for as long as each belongs with the one before it.
template <class T>
std::span<const T> take_group(std::span<const T>& items, bool (*belongs)(const T&, const T&)) {
  std::size_t length = 1;
  while (length < items.size() && belongs(items[length - 1], items[length])) ++length;
  const std::span<const T> group = items.first(length);
  items = items.subspan(length);
  return group;
}

// Sorts by `key`, but puts moves last and leaves them in their order, which alone matters.
std::vector<Settlement> sort_settlements(std::span<const Settlement> settlements, auto key) {
  const auto moves = [](const Settlement& each) {
    return each.action == Settlement::Action::kMove;
  };
  std::vector<Settlement> sorted;
  sorted.reserve(settlements.size());
  std::ranges::remove_copy_if(settlements, std::back_inserter(sorted), moves);
  std::ranges::sort(sorted, {}, key);
  std::ranges::copy_if(settlements, std::back_inserter(sorted), moves);
  return sorted;
}

}  // namespace holler::store
