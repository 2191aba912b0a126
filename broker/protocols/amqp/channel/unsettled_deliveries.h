#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "broker/core/buffer/shrink.h"
#include "broker/engine/api/commands.h"

namespace holler::amqp {

// The deliveries of a channel that wait for an ack, nack or reject, sorted by delivery tag. Settled
// entries are only marked, and are removed once they are the majority.
class UnsettledDeliveries {
 public:
  struct Entry {
    std::uint64_t tag;
    engine::DeliveryId delivery;
    bool is_settled = false;
  };

  std::size_t size() const { return entries_.size() - settled_; }
  std::size_t memory_used() const { return entries_.capacity() * sizeof(Entry); }

  // `tag` must be greater than all before it.
  void add(std::uint64_t tag, engine::DeliveryId delivery) { entries_.push_back({tag, delivery}); }

  // Removes the delivery and passes it to `visit`. With `multiple` it also takes all earlier ones,
  // and then tag 0 means all. False if there is no such tag.
  bool take(std::uint64_t tag, bool multiple, const auto& visit) {
    const auto first = entries_.begin() + first_;
    auto end = entries_.end();
    if (tag != 0 || !multiple) {
      end = first != end && first->tag == tag
                ? first
                : std::ranges::lower_bound(first, end, tag, {}, &Entry::tag);
      if (end == entries_.end() || end->tag != tag || end->is_settled) return false;
      ++end;
    }
    const auto begin = multiple ? first : end - 1;
    for (auto entry = begin; entry != end; ++entry) {
      if (std::exchange(entry->is_settled, true)) continue;
      visit(*entry);
      ++settled_;
    }
    if (begin == first) first_ = end - entries_.begin();
    if (2 * settled_ > entries_.size()) compact();
    return true;
  }

  // Undoes take(), for tx.rollback.
  void put_back(const std::vector<Entry>& taken) {
    if (taken.empty()) return;
    compact();
    for (const Entry& entry : taken) add(entry.tag, entry.delivery);
    std::ranges::sort(entries_, {}, &Entry::tag);
  }

 private:
  void compact() {
    std::erase_if(entries_, [](const Entry& entry) { return entry.is_settled; });
    core::shrink_if_sparse(entries_);
    first_ = 0;
    settled_ = 0;
  }

  std::vector<Entry> entries_;
  std::ptrdiff_t first_ = 0;  // All before it are settled.
  std::size_t settled_ = 0;
};

}  // namespace holler::amqp
