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
  Block(Block&& other) noexcept : header_(std::exchange(other.header_, nullptr)) {}
  Block& operator=(Block other) noexcept {
    std::swap(header_, other.header_);
    return *this;
  }
  ~Block();

  std::size_t size() const { return header_->size; }
  std::size_t capacity() const { return header_->capacity; }
  std::string_view bytes() const { return {data(), size()}; }

  // Whether `count` more bytes fit, and no other holder would see them.
  bool can_append(std::size_t count) const {
    return header_->references == 1 && count <= capacity() - size();
  }
  // Returns `count` bytes at the end for the caller to fill.
  char* append(std::size_t count) {
    return data() + std::exchange(header_->size, header_->size + count);
  }

  // Carries a reference through a C callback's argument.
  void* release() && { return std::exchange(header_, nullptr); }
  static Block adopt(void* released) { return Block(static_cast<Header*>(released)); }

 private:
  friend class BlockPool;

  // The allocation holds this and then the bytes, or for wrapped bytes their owner. Copies to and
  // from the kernel are 20% slower if the bytes do not start on a multiple of 16.
  struct alignas(16) Header {
    BlockPool* pool;
    std::size_t references;
    std::size_t size;
    std::size_t capacity;
    char* data;
  };

  explicit Block(Header* header) : header_(header) {}
  char* data() const { return header_->data; }

  Header* header_ = nullptr;
};

// Recycles one thread's blocks, so that a steady stream allocates nothing. It counts each block
// once however many share it, and must outlive them.
class BlockPool {
 public:
  BlockPool() = default;
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool() { release_free_blocks(); }

  // An empty block with at least this capacity.
  Block take(std::size_t capacity);
  Block copy(std::string_view bytes);
  // A full block for bytes that other threads may share too. They do not count as in use here.
  Block wrap(std::string_view bytes, std::shared_ptr<const void> owner);

  std::size_t bytes_in_use() const { return in_use_; }
  // The same, plus the overhead of each reference and of the allocator.
  std::size_t memory_used() const { return in_use_ + kBytesPerReference * references_; }
  void release_free_blocks();

 private:
  friend class Block;
  struct WrappedHeader;

  static constexpr std::size_t kBytesPerReference = 32;

  void recycle(Block::Header* header);

  std::array<std::vector<Block::Header*>, 20> free_lists_;  // By log2 of the capacity.
  std::size_t free_bytes_ = 0;
  std::size_t in_use_ = 0;
  std::size_t references_ = 0;
};

inline Block::Block(const Block& other) : header_(other.header_) {
  if (header_ == nullptr) return;
  ++header_->references;
  ++header_->pool->references_;
}

inline Block::~Block() {
  if (header_ == nullptr) return;
  --header_->pool->references_;
  if (--header_->references == 0) header_->pool->recycle(header_);
}

}  // namespace holler::core
