#pragma once

#include <cstddef>
#include <map>

#include "broker/engine/api/types.h"

namespace holler::engine {

// Room in a store that is promised to messages which will be appended later.
class PromisedRoom {
 public:
  void add(NamespaceIndex ns, std::size_t bytes) {
    total_ += bytes;
    by_namespace_[ns] += bytes;
  }
  void remove(NamespaceIndex ns, std::size_t bytes) {
    total_ -= bytes;
    std::size_t& promised = by_namespace_[ns];
    promised -= bytes;
    if (promised == 0) by_namespace_.erase(ns);
  }
  void clear() {
    total_ = 0;
    by_namespace_.clear();
  }

  std::size_t total() const { return total_; }
  std::size_t of(NamespaceIndex ns) const {
    const auto found = by_namespace_.find(ns);
    return found == by_namespace_.end() ? 0 : found->second;
  }

 private:
  std::size_t total_ = 0;
  std::map<NamespaceIndex, std::size_t> by_namespace_;
};

}  // namespace holler::engine
