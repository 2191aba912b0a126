#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "broker/core/buffer/block.h"
#include "broker/core/message/delivery.h"

// Writes Delivery frames without building the generated objects, in two parts: the batches, which
// all subscribers share, and a few bytes in front that name the subscription.
namespace holler::frame {

core::Block encode_batches(const core::Batch& batch, core::BlockPool& pool);

class DeliveryHead {
 public:
  DeliveryHead(std::uint32_t subscription, std::size_t batches_size);
  std::string_view bytes() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 20> bytes_{};
  std::size_t size_;
};

}  // namespace holler::frame
