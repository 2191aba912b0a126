#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "broker/queue/catalog.h"

namespace holler::queue {

// The clients that are reading history, each a chunk at a time, as it asks.
class Replays {
 public:
  Replays(Vault& disk, Events& events, const Time& now, std::size_t chunk_bytes)
      : disk_(disk), events_(events), now_(now), chunk_{4096, chunk_bytes} {}

  core::Refusal open(core::ClientId client, const StartReplay& order, const Catalog& catalog);
  // Returns how many bytes it read.
  std::size_t advance(core::ClientId client, std::uint64_t replay, std::size_t most_bytes);
  void stop(core::ClientId client, std::uint64_t replay) { readers_.erase({client, replay}); }
  void leave(core::ClientId client);
  // Ends them all with a gap, because a rollback voids their readers.
  void abandon();

 private:
  Vault& disk_;
  Events& events_;
  const Time& now_;
  const Amount chunk_;
  std::map<std::pair<core::ClientId, std::uint64_t>, std::unique_ptr<HistoryReader>> readers_;
};

}  // namespace holler::queue
