#pragma once

#include <cstdint>

namespace holler::core {

// A namespace's place in this process's NamespaceTable. Stores have ids of their own, and other
// brokers know it only by name.
using NamespaceIndex = std::uint16_t;
constexpr NamespaceIndex kRootNamespace = 0;

}  // namespace holler::core
