#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/engine/api/types.h"

namespace holler::engine {

// The queues and history that the broker was started with, but could not declare yet. A message
// for one of them is refused, as it would otherwise be confirmed and not stored. Any thread may use
// this.
class AwaitedDeclarations {
 public:
  using Names = std::vector<NameInNamespace>;

  void set(Names patterns, Names queues);

  Refusal check_topic(NamespaceIndex ns, std::string_view topic) const {
    return has_any_ ? match(ns, topic) : Refusal();
  }
  Refusal check_queue(NamespaceIndex ns, std::string_view name) const;

 private:
  Refusal match(NamespaceIndex ns, std::string_view topic) const;

  std::atomic<bool> has_any_ = false;
  mutable std::mutex mutex_;
  Names patterns_;
  Names queues_;
};

}  // namespace holler::engine
