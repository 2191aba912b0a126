#pragma once

#include <cstdint>

namespace holler::test {

// Protobuf has a call for this, but under another name in its newer releases.
void add_sizes(auto& batch, int count, std::uint32_t size) {
  for (int i = 0; i < count; ++i) batch.add_sizes(size);
}

}  // namespace holler::test
