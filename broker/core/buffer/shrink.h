#pragma once

#include <vector>

namespace holler::core {

// Standard containers keep their peak capacity. These release it, at a constant amortised cost for
// each removal.

template <class T>
void shrink_if_sparse(std::vector<T>& items) {
  if (items.capacity() > 4 * items.size() + 4) items.shrink_to_fit();
}

template <class HashTable>
void shrink_if_sparse(HashTable& table) {
  if (table.bucket_count() > 8 * table.size() + 64) table.rehash(0);
}

}  // namespace holler::core
