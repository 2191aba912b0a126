#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace holler::core {

// An open-addressing hash table whose items never move. A lookup reads one or two cache lines of
// hashes and then only the matching item. std::unordered_set also reads the other nodes of a
// bucket, which with a million entries was most of the cost of routing a message.
template <class T>
class FlatTable {
 public:
  // Null if `is_wanted` accepts no item with this hash.
  T* find(std::size_t hash, const auto& is_wanted) const {
    if (size_ == 0) return nullptr;
    for (std::size_t at = slot_index(hash); slots_[at].item; at = next(at)) {
      if (slots_[at].hash == hash && is_wanted(*slots_[at].item)) return slots_[at].item.get();
    }
    return nullptr;
  }

  T& insert(std::size_t hash, T item) {
    if (4 * ++size_ > 3 * slots_.size()) resize(std::max(kMinSlots, 2 * slots_.size()));
    return place({hash, std::make_unique<T>(std::move(item))});
  }

  void erase(std::size_t hash, const T& item) {
    std::size_t hole = slot_index(hash);
    while (slots_[hole].item.get() != &item) hole = next(hole);
    slots_[hole].item.reset();
    // Backward-shift deletion, so that a search may stop at the first empty slot.
    for (std::size_t at = next(hole); slots_[at].item; at = next(at)) {
      if (slot_index(at - slots_[at].hash) >= slot_index(at - hole)) {
        slots_[std::exchange(hole, at)] = std::move(slots_[at]);
      }
    }
    if (8 * --size_ < slots_.size() && slots_.size() > kMinSlots) resize(slots_.size() / 2);
  }

  void for_each(const auto& visit) const {
    for (const Slot& slot : slots_) {
      if (slot.item) visit(*slot.item);
    }
  }

  std::size_t size() const { return size_; }

 private:
  static constexpr std::size_t kMinSlots = 16;

  struct Slot {
    std::size_t hash = 0;
    std::unique_ptr<T> item;
  };

  std::size_t slot_index(std::size_t hash) const { return hash & (slots_.size() - 1); }
  std::size_t next(std::size_t at) const { return slot_index(at + 1); }

  T& place(Slot slot) {
    std::size_t at = slot_index(slot.hash);
    while (slots_[at].item) at = next(at);
    return *(slots_[at] = std::move(slot)).item;
  }

  void resize(std::size_t count) {
    for (Slot& slot : std::exchange(slots_, std::vector<Slot>(count))) {
      if (slot.item) place(std::move(slot));
    }
  }

  // A power of two, or none before the first item: each namespace has many tables that stay empty.
  std::vector<Slot> slots_;
  std::size_t size_ = 0;
};

}  // namespace holler::core
