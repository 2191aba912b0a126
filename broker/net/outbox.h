#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "broker/core/buffer/block.h"
#include "broker/core/text/units.h"

namespace holler::net {

// A connection's queue of output. Each push is whole lines or frames, so that the queue can be cut
// between two of them.
class Outbox {
 public:
  // A smaller block is copied for each connection that is behind.
  static constexpr std::size_t kMinSharedSize = 2 * core::kKiB;

  struct Piece {
    core::Block block;
    bool continues = false;  // Continues the line or frame of the previous piece.
  };

  void push(std::string_view bytes, core::BlockPool& pool);
  // `prefix`, then `body`, which is shared if that is cheaper than copying it.
  void push(std::string_view prefix, const core::Block& body, core::BlockPool& pool);
  // Moves the first whole lines or frames of `from` here, and returns their size.
  std::size_t take_from(Outbox& from);

  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  std::span<const Piece> pieces() const { return std::span(pieces_).subspan(first_); }

  core::Block pop();
  // The first piece, together with those after it that fit into `max_size` bytes.
  core::Block pop_joined(std::size_t max_size, core::BlockPool& pool);
  // Drops everything but the rest of a line or frame that is partly popped.
  void truncate();

 private:
  char* extend(std::size_t count, core::BlockPool& pool);

  std::vector<Piece> pieces_;
  std::size_t first_ = 0;
  std::size_t size_ = 0;
};

}  // namespace holler::net
