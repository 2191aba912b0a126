#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "broker/core/block.h"
#include "broker/core/message.h"

namespace holler::core {

// Names a connection on any thread. Never reused.
using ClientId = std::uint64_t;

// Consecutive messages from one publisher to one topic: the unit that is routed.
struct Batch {
  ClientId publisher = 0;
  bool publisher_throttled = false;  // It has been paused lately, so more is probably waiting.
  std::string_view topic;
  std::span<const Message> messages;
  std::size_t payload_bytes = 0;
  bool on_every_shard = false;  // It comes from storage, so no shard passes it on.
};

// A batch on its way to subscribers. Each wire format is encoded once, whatever the fan-out.
class Delivery {
 public:
  using Encoder = Block (*)(const Batch&, BlockPool&);

  Delivery(const Batch& batch, BlockPool& pool) : batch_(batch), pool_(pool) {}

  const Batch& batch() const { return batch_; }

  const Block& encoded(Encoder encoder) {
    std::size_t at = 0;
    while (encodings_.at(at).encoder != nullptr && encodings_[at].encoder != encoder) ++at;
    if (encodings_[at].encoder == nullptr) encodings_[at] = {encoder, encoder(batch_, pool_)};
    return encodings_[at].block;
  }

 private:
  static constexpr std::size_t kMostFormats = 6;

  struct Encoding {
    Encoder encoder = nullptr;
    Block block;
  };

  const Batch& batch_;
  BlockPool& pool_;
  std::array<Encoding, kMostFormats> encodings_;
};

}  // namespace holler::core
