#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "broker/engine/api/commands.h"
#include "broker/server/shards/stats.h"

namespace holler::server {

// The part of one client's backlog that came from storage: jobs, replays and listings. Offsets are
// counted in bytes from the start of the connection's output.
class StoredOutput {
 public:
  struct Piece {
    std::uint64_t begin;
    std::uint64_t end;
    std::size_t memory;
    engine::LastSent job_before;  // The last job that was sent ahead of it.
  };

  // It keeps `total` up to date, which all clients of the shard share.
  explicit StoredOutput(Counter& total) : total_(total) {}
  StoredOutput(const StoredOutput&) = delete;
  StoredOutput& operator=(const StoredOutput&) = delete;
  ~StoredOutput() { total_.subtract(memory_); }

  void add(const Piece& piece);
  // Other output has been inserted at `offset`, ahead of what was withheld.
  void shift(std::uint64_t offset, std::size_t bytes);
  void on_written(std::uint64_t offset);
  // All from `offset` on will never be sent. Returns the last job before that, if anything goes.
  std::optional<engine::LastSent> discard_from(std::uint64_t offset);

  std::size_t memory() const { return memory_; }

 private:
  using Pieces = std::vector<Piece>;

  void erase(Pieces::iterator first, Pieces::iterator last);

  Counter& total_;
  Pieces pieces_;
  std::size_t memory_ = 0;
};

}  // namespace holler::server
