#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <tuple>

#include "broker/core/buffer/block.h"
#include "broker/core/message/message.h"
#include "broker/core/namespace_index.h"
#include "broker/core/text/units.h"

namespace holler::core {

// Names a connection on any thread. Never reused.
using ClientId = std::uint64_t;

// Consecutive messages from one publisher to one topic: the unit that is routed. All have the
// same speaker.
struct Batch {
  ClientId publisher = 0;
  bool publisher_was_paused = false;  // It has been paused lately, so more is probably waiting.
  std::string_view topic;
  std::span<const Message> messages;
  std::size_t payload_bytes = 0;
  // Every shard gets it directly, from the engine or the cluster's stream, so none passes it on.
  bool on_every_shard = false;
  NamespaceIndex ns = kRootNamespace;
  // If not 0, other threads deliver these same bytes under this id.
  std::uint64_t shared_id = 0;
  // If it comes from the cluster's stream: the broker and the shard that it was published on.
  std::uint64_t remote_broker = 0;
  std::uint32_t remote_shard = 0;
  // On the publisher's shard: the subscriptions of all shards that match.
  std::uint32_t audience = 0;
  // For a message that is replayed from a room's history: when it was stored. Otherwise the epoch.
  Time stored_at;
};

// From this size on, threads share a batch's bytes and its encodings instead of each making a copy.
constexpr std::size_t kWorthSharingAcrossThreads = std::size_t{512} * 1024;

// For Batch::shared_id. These stay below 2^63, and BroadcastEvents counts down from the maximum.
inline std::uint64_t new_batch_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

// One copy of a large payload, for all the threads that get it.
struct SharedPayload {
  std::uint64_t batch_id;
  std::string bytes;
};

using Encoder = Block (*)(const Batch&, BlockPool&);

// The encodings of large batches that several threads deliver. Any thread may call it, and it must
// outlive the blocks that it gives out.
class SharedEncodings {
 public:
  // Encodes the batch unless some thread still holds the result. The block belongs to `pool`.
  Block encoded(const Batch& batch, Encoder encoder, BlockPool& pool);
  std::size_t memory_used() const { return memory_used_; }

 private:
  struct Encoded;
  // One id may stand for several batches, which then lie at different addresses.
  using Key = std::tuple<std::uint64_t, std::uintptr_t, std::uintptr_t>;

  std::mutex mutex_;
  std::map<Key, std::weak_ptr<const Encoded>> encodings_;
  std::atomic<std::size_t> memory_used_ = 0;
};

// A batch on its way to subscribers. Each wire format is encoded once, whatever the fan-out.
class Delivery {
 public:
  // `shared` is needed only for a batch with a shared_id.
  Delivery(const Batch& batch, BlockPool& pool, SharedEncodings* shared = nullptr)
      : batch_(batch), pool_(pool), shared_(shared) {}

  const Batch& batch() const { return batch_; }

  // Valid until the next call. Formats beyond the first few share a slot, and so are encoded again.
  const Block& encoded(Encoder encoder) {
    std::size_t at = 0;
    while (at + 1 < kMostFormats && encodings_[at].encoder != nullptr &&
           encodings_[at].encoder != encoder)
      ++at;
    if (encodings_[at].encoder != encoder) encodings_[at] = {encoder, encode(encoder)};
    return encodings_[at].block;
  }

  // The last message's payload, copied once for all other shards. Null until the first needs it.
  std::shared_ptr<const SharedPayload> shared_payload;
  // The clients that have taken it, for statistics.
  std::size_t receivers = 0;

 private:
  static constexpr std::size_t kMostFormats = 6;

  struct Encoding {
    Encoder encoder = nullptr;
    Block block;
  };

  Block encode(Encoder encoder) {
    const bool is_shared =
        batch_.shared_id != 0 && batch_.payload_bytes >= kWorthSharingAcrossThreads;
    return is_shared ? shared_->encoded(batch_, encoder, pool_) : encoder(batch_, pool_);
  }

  const Batch& batch_;
  BlockPool& pool_;
  SharedEncodings* shared_;
  std::array<Encoding, kMostFormats> encodings_;
};

}  // namespace holler::core
