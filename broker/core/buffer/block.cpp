#include "broker/core/buffer/block.h"

#include <algorithm>
#include <bit>
#include <new>

#include "broker/core/text/units.h"

namespace holler::core {
namespace {

constexpr std::size_t kMinCapacity = 256;
constexpr std::size_t kMaxRecycledCapacity = 512 * kKiB;
constexpr std::size_t kMaxFreeBytes = 8 * kMiB;

std::size_t size_class(std::size_t capacity) {
  return static_cast<std::size_t>(std::countr_zero(capacity));
}

}  // namespace

struct BlockPool::WrappedHeader : Block::Header {
  std::shared_ptr<const void> owner;
};

Block BlockPool::take(std::size_t capacity) {
  void* memory = nullptr;
  if (capacity <= kMaxRecycledCapacity) {
    capacity = std::bit_ceil(std::max(capacity, kMinCapacity));
    if (auto& free_list = free_lists_[size_class(capacity)]; !free_list.empty()) {
      memory = free_list.back();
      free_list.pop_back();
      free_bytes_ -= capacity;
    }
  }
  if (memory == nullptr) memory = ::operator new(sizeof(Block::Header) + capacity);
  in_use_ += capacity;
  ++references_;
  char* const data = static_cast<char*>(memory) + sizeof(Block::Header);
  return Block(new (memory) Block::Header{this, 1, 0, capacity, data});
}

Block BlockPool::copy(std::string_view bytes) {
  Block block = take(bytes.size());
  std::ranges::copy(bytes, block.append(bytes.size()));
  return block;
}

Block BlockPool::wrap(std::string_view bytes, std::shared_ptr<const void> owner) {
  ++references_;
  const Block::Header header{this, 1, bytes.size(), bytes.size(), const_cast<char*>(bytes.data())};
  return Block(new WrappedHeader{header, std::move(owner)});
}

void BlockPool::recycle(Block::Header* header) {
  if (header->data != reinterpret_cast<char*>(header + 1)) {
    delete static_cast<WrappedHeader*>(header);
    return;
  }
  in_use_ -= header->capacity;
  if (header->capacity > kMaxRecycledCapacity || free_bytes_ + header->capacity > kMaxFreeBytes) {
    ::operator delete(header);
    return;
  }
  free_bytes_ += header->capacity;
  free_lists_[size_class(header->capacity)].push_back(header);
}

void BlockPool::release_free_blocks() {
  for (auto& free_list : free_lists_) {
    for (Block::Header* header : std::exchange(free_list, {})) ::operator delete(header);
  }
  free_bytes_ = 0;
}

}  // namespace holler::core
