#include "broker/core/buffer/block.h"

#include <algorithm>
#include <bit>
#include <new>

#include "broker/core/text/units.h"

namespace holler::core {
namespace {

constexpr std::size_t kSmallest = 256;
constexpr std::size_t kLargestRecycled = 512 * kKiB;
constexpr std::size_t kMostSpareBytes = 8 * kMiB;

std::size_t size_class(std::size_t capacity) {
  return static_cast<std::size_t>(std::countr_zero(capacity));
}

}  // namespace

struct BlockPool::WrappedHead : Block::Head {
  std::shared_ptr<const void> owner;
};

Block BlockPool::take(std::size_t capacity) {
  void* memory = nullptr;
  if (capacity <= kLargestRecycled) {
    capacity = std::bit_ceil(std::max(capacity, kSmallest));
    if (auto& spares = spares_[size_class(capacity)]; !spares.empty()) {
      memory = spares.back();
      spares.pop_back();
      spare_bytes_ -= capacity;
    }
  }
  if (memory == nullptr) memory = ::operator new(sizeof(Block::Head) + capacity);
  in_use_ += capacity;
  ++references_;
  char* const data = static_cast<char*>(memory) + sizeof(Block::Head);
  return Block(new (memory) Block::Head{this, 1, 0, capacity, data});
}

Block BlockPool::wrap(std::string_view bytes, std::shared_ptr<const void> owner) {
  ++references_;
  const Block::Head head{this, 1, bytes.size(), bytes.size(), const_cast<char*>(bytes.data())};
  return Block(new WrappedHead{head, std::move(owner)});
}

void BlockPool::give_back(Block::Head* head) {
  if (head->data != reinterpret_cast<char*>(head + 1)) {
    delete static_cast<WrappedHead*>(head);
    return;
  }
  in_use_ -= head->capacity;
  if (head->capacity > kLargestRecycled || spare_bytes_ + head->capacity > kMostSpareBytes) {
    ::operator delete(head);
    return;
  }
  spare_bytes_ += head->capacity;
  spares_[size_class(head->capacity)].push_back(head);
}

void BlockPool::release_spares() {
  for (auto& spares : spares_) {
    for (Block::Head* head : std::exchange(spares, {})) ::operator delete(head);
  }
  spare_bytes_ = 0;
}

}  // namespace holler::core
