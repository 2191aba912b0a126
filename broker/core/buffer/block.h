#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

namespace holler::core {

class BlockPool;

// Output bytes that many connections of one thread can share. Copying a Block copies a reference.
class Block {
 public:
  Block() = default;
  Block(const Block& other);
  Block(Block&& other) noexcept : head_(std::exchange(other.head_, nullptr)) {}
  Block& operator=(Block other) noexcept {
    std::swap(head_, other.head_);
    return *this;
  }
  ~Block();

  std::size_t size() const { return head_->size; }
  std::size_t capacity() const { return head_->capacity; }
  std::string_view bytes() const { return {data(), size()}; }

  // Whether `count` more bytes fit, and no other holder would see them.
  bool can_append(std::size_t count) const {
    return head_->references == 1 && count <= capacity() - size();
  }
  // Returns `count` bytes at the end for the caller to fill.
  char* append(std::size_t count) {
    return data() + std::exchange(head_->size, head_->size + count);
  }

  // Carries a reference through a C callback's argument.
  void* release() && { return std::exchange(head_, nullptr); }
  static Block adopt(void* released) { return Block(static_cast<Head*>(released)); }

 private:
  friend class BlockPool;

  // The bytes follow it in the same allocation, or else what keeps them alive does. Copies to
  // and from the kernel are a fifth slower if they do not start on a multiple of 16.
  struct alignas(16) Head {
    BlockPool* pool;
    std::size_t references;
    std::size_t size;
    std::size_t capacity;
    char* data;
  };

  explicit Block(Head* head) : head_(head) {}
  char* data() const { return head_->data; }

  Head* head_ = nullptr;
};

// Recycles blocks, so that a steady stream allocates nothing, and counts each once however many
// share it. It must outlive them.
class BlockPool {
 public:
  BlockPool() = default;
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool() { release_spares(); }

  // An empty block with at least this capacity.
  Block take(std::size_t capacity);
  // A full block for bytes that other threads may share too. They do not count as in use here.
  Block wrap(std::string_view bytes, std::shared_ptr<const void> owner);

  std::size_t bytes_in_use() const { return in_use_; }
  // The same with what their holders and the allocator need to keep track of them.
  std::size_t memory_used() const { return in_use_ + kBytesPerReference * references_; }
  void release_spares();

 private:
  friend class Block;
  struct WrappedHead;

  static constexpr std::size_t kBytesPerReference = 32;

  void give_back(Block::Head* head);

  std::array<std::vector<Block::Head*>, 20> spares_;  // By log2 of the capacity.
  std::size_t spare_bytes_ = 0;
  std::size_t in_use_ = 0;
  std::size_t references_ = 0;
};

inline Block::Block(const Block& other) : head_(other.head_) {
  if (head_ == nullptr) return;
  ++head_->references;
  ++head_->pool->references_;
}

inline Block::~Block() {
  if (head_ == nullptr) return;
  --head_->pool->references_;
  if (--head_->references == 0) head_->pool->give_back(head_);
}

}  // namespace holler::core
