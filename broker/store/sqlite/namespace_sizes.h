#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <unordered_map>

#include "broker/store/types.h"

namespace holler::sqlite {

// About what a row takes besides its record, with its entries in indexes.
constexpr std::int64_t kRowBytes = 64;

// The bytes of the namespaces that Store::bytes_in() has been asked about. They are kept only in
// memory, and the tables skip the work of counting for all other namespaces.
class NamespaceSizes {
 public:
  bool empty() const { return bytes_.empty(); }
  bool is_counted(store::NamespaceId id) const { return !empty() && bytes_.contains(id); }
  // It must be counted.
  std::uint64_t of(store::NamespaceId id) const {
    return static_cast<std::uint64_t>(std::max<std::int64_t>(bytes_.at(id), 0));
  }

  void start_counting(store::NamespaceId id, std::int64_t bytes) {
    at_last_commit_.try_emplace(id);
    bytes_[id] = bytes;
  }
  void add(store::NamespaceId id, std::int64_t bytes) {
    if (!is_counted(id)) return;
    std::int64_t& sum = bytes_.at(id);
    at_last_commit_.try_emplace(id, sum);
    sum += bytes;
  }

  void committed() {
    if (!at_last_commit_.empty()) at_last_commit_.clear();
  }
  void roll_back() {
    for (const auto& [id, bytes] : at_last_commit_) {
      if (bytes) {
        bytes_[id] = *bytes;
      } else {
        bytes_.erase(id);
      }
    }
    at_last_commit_.clear();
  }

 private:
  std::unordered_map<store::NamespaceId, std::int64_t> bytes_;
  // For those that have changed since. Empty for one that was not yet counted.
  std::unordered_map<store::NamespaceId, std::optional<std::int64_t>> at_last_commit_;
};

}  // namespace holler::sqlite
