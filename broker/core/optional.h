#pragma once

#include <optional>
#include <utility>

namespace holler::core {

// For a protobuf field and the function that says whether it is set.
template <class T>
std::optional<T> value_if(bool is_set, T value) {
  return is_set ? std::optional<T>(std::move(value)) : std::nullopt;
}

}  // namespace holler::core
