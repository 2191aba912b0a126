#include "broker/net/outbox.h"

#include <algorithm>

#include "broker/core/buffer/shrink.h"
#include "broker/core/text/units.h"

namespace holler::net {
namespace {

constexpr std::size_t kMaxGrowth = 64 * core::kKiB;

}  // namespace

char* Outbox::extend(std::size_t count, core::BlockPool& pool) {
  // Never append to a piece that continues a frame, or truncate() could not cut between the two.
  const bool own_tail = !empty() && !pieces_.back().continues && pieces_.back().block.can_append(0);
  if (!own_tail || !pieces_.back().block.can_append(count)) {
    // Grow while small pushes fill blocks, but start small again after a shared one.
    const std::size_t growth = own_tail ? 4 * pieces_.back().block.size() : 0;
    pieces_.push_back({pool.take(std::max(count, std::min(growth, kMaxGrowth)))});
  }
  size_ += count;
  return pieces_.back().block.append(count);
}

void Outbox::push(std::string_view bytes, core::BlockPool& pool) {
  if (!bytes.empty()) std::ranges::copy(bytes, extend(bytes.size(), pool));
}

void Outbox::push(std::string_view prefix, const core::Block& body, core::BlockPool& pool) {
  if (body.size() >= kMinSharedSize || (empty() && prefix.empty())) {
    push(prefix, pool);
    pieces_.push_back({body, !prefix.empty()});
    size_ += body.size();
  } else {
    char* out = extend(prefix.size() + body.size(), pool);
    std::ranges::copy(body.bytes(), std::ranges::copy(prefix, out).out);
  }
}

std::size_t Outbox::take_from(Outbox& from) {
  const std::size_t before = size_;
  for (bool continues = false; !from.empty(); continues = true) {
    if (continues && !from.pieces().front().continues) break;
    pieces_.push_back({from.pop(), continues});
    size_ += pieces_.back().block.size();
  }
  return size_ - before;
}

core::Block Outbox::pop() {
  core::Block block = std::move(pieces_[first_++].block);
  size_ -= block.size();
  if (2 * first_ >= pieces_.size()) {
    pieces_.erase(pieces_.begin(), pieces_.begin() + static_cast<std::ptrdiff_t>(first_));
    first_ = 0;
    core::shrink_if_sparse(pieces_);
  }
  return block;
}

core::Block Outbox::pop_joined(std::size_t max_size, core::BlockPool& pool) {
  std::size_t count = 0;
  std::size_t size = 0;
  for (const Piece& piece : pieces()) {
    if (size + piece.block.size() > max_size) break;
    size += piece.block.size();
    ++count;
  }
  if (count < 2) return pop();
  core::Block joined = pool.take(size);
  for (char* out = joined.append(size); count > 0; --count) {
    out = std::ranges::copy(pop().bytes(), out).out;
  }
  return joined;
}

void Outbox::truncate() {
  Outbox rest;
  if (!empty() && pieces().front().continues) {
    rest.take_from(*this);
    rest.pieces_.front().continues = true;
  }
  *this = std::move(rest);
}

}  // namespace holler::net
