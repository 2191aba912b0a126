#include "broker/core/message/delivery.h"

namespace holler::core {

// It has a pool of its own, since any thread may be the last to hold it.
struct SharedEncodings::Encoded {
  Encoded(const Batch& batch, Encoder encoder, std::atomic<std::size_t>& all_memory)
      : block(encoder(batch, pool)), memory_used(all_memory) {
    memory_used += block.capacity();
  }
  ~Encoded() { memory_used -= block.capacity(); }

  BlockPool pool;
  Block block;
  std::atomic<std::size_t>& memory_used;
};

Block SharedEncodings::encoded(const Batch& batch, Encoder encoder, BlockPool& pool) {
  const Key key{batch.shared_id,
                reinterpret_cast<std::uintptr_t>(batch.messages.back().payload.data()),
                reinterpret_cast<std::uintptr_t>(encoder)};
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const Encoded> encoded = encodings_[key].lock();
  if (!encoded) {
    std::erase_if(encodings_, [](const auto& each) { return each.second.expired(); });
    encodings_[key] = encoded = std::make_shared<Encoded>(batch, encoder, memory_used_);
  }
  return pool.wrap(encoded->block.bytes(), encoded);
}

}  // namespace holler::core
