#include "broker/server/storage/stored_output.h"

#include <algorithm>

#include "broker/core/buffer/shrink.h"

namespace holler::server {

void StoredOutput::add(const Piece& piece) {
  // It went into the block of the one before, and so is written or discarded with that.
  if (piece.memory == 0 && !pieces_.empty() && pieces_.back().end == piece.begin) {
    pieces_.back().end = piece.end;
    return;
  }
  pieces_.push_back(piece);
  memory_ += piece.memory;
  total_.add(piece.memory);
}

void StoredOutput::shift(std::uint64_t offset, std::size_t bytes) {
  for (auto piece = pieces_.rbegin(); piece != pieces_.rend() && piece->end > offset; ++piece) {
    if (piece->begin >= offset) piece->begin += bytes;
    piece->end += bytes;
  }
}

void StoredOutput::on_written(std::uint64_t offset) {
  erase(pieces_.begin(),
        std::ranges::find_if(pieces_, [=](const Piece& piece) { return piece.end > offset; }));
}

std::optional<engine::LastSent> StoredOutput::discard_from(std::uint64_t offset) {
  const auto first =
      std::ranges::find_if(pieces_, [=](const Piece& piece) { return piece.begin >= offset; });
  if (first == pieces_.end()) return std::nullopt;
  const engine::LastSent job_before = first->job_before;
  erase(first, pieces_.end());
  return job_before;
}

void StoredOutput::erase(Pieces::iterator first, Pieces::iterator last) {
  for (auto piece = first; piece != last; ++piece) {
    memory_ -= piece->memory;
    total_.subtract(piece->memory);
  }
  pieces_.erase(first, last);
  core::shrink_if_sparse(pieces_);
}

}  // namespace holler::server
