#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "broker/core/buffer/block.h"

namespace holler::net {

// Output in order. Each push is whole lines or frames, which lets a backlog be cut between two.
class Outbox {
 public:
  struct Piece {
    core::Block block;
    bool continues = false;  // It is the rest of something that began in the piece before.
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
  // The first piece, together with those after it that fit into `most` bytes.
  core::Block pop_joined(std::size_t most, core::BlockPool& pool);
  // Drops all but the rest of what has been partly popped.
  void truncate();

 private:
  char* extend(std::size_t count, core::BlockPool& pool);

  std::vector<Piece> pieces_;
  std::size_t first_ = 0;
  std::size_t size_ = 0;
};

}  // namespace holler::net
