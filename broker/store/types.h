#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include "broker/core/message/owned_message.h"

// What all parts of a store have in common.
namespace holler::store {

using core::Duration;
using core::OwnedMessage;
using core::Time;

// Every name, key and topic in a store belongs to one namespace, and means nothing in the others.
using NamespaceId = std::int64_t;
constexpr NamespaceId kDefaultNamespace = 0;  // It always exists, and is named "/".

struct Namespace {
  NamespaceId id = kDefaultNamespace;
  std::string name;

  bool operator==(const Namespace&) const = default;
};

// At most `count` items, and no further one once they have `bytes` together.
struct Amount {
  std::size_t count = 0;
  std::size_t bytes = 0;
};

// What is left of an Amount while items are taken from it.
class Budget {
 public:
  explicit Budget(Amount amount) : left_(amount) {}

  bool spent() const { return left_.count == 0 || left_.bytes == 0; }
  // Takes one item of this size. The budget must not be spent.
  void spend(std::size_t bytes) {
    --left_.count;
    left_.bytes -= std::min(bytes, left_.bytes);
  }

 private:
  Amount left_;
};

}  // namespace holler::store
