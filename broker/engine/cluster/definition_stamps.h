#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "broker/engine/api/types.h"

namespace holler::engine {

// When each exchange or binding that has no home was last added or removed. Brokers that have
// missed each other's changes agree by these: the later change stands.
class DefinitionStamps {
 public:
  struct Stamp {
    auto operator<=>(const Stamp&) const = default;

    std::uint64_t time = 0;
    bool is_removal = false;
  };

  // All zero if nothing is known of it.
  Stamp find(const NameInNamespace& key) const;
  // Only the latest removals are remembered.
  void set(const NameInNamespace& key, Stamp stamp);
  void forget(const NameInNamespace& key);
  const std::map<NameInNamespace, Stamp>& all() const { return stamps_; }

 private:
  std::map<NameInNamespace, Stamp> stamps_;
  std::set<std::pair<std::uint64_t, const NameInNamespace*>> removals_;
  std::size_t removal_bytes_ = 0;
};

}  // namespace holler::engine
