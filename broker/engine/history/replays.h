#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/output_room.h"

namespace holler::engine {

// The clients that are reading history, each a chunk at a time, as it asks.
class Replays {
 public:
  Replays(BufferedStore& disk, Events& events, OutputRoom& output, const Time& now,
          std::size_t chunk_bytes)
      : disk_(disk), events_(events), output_(output), now_(now), chunk_{4096, chunk_bytes} {}

  core::Refusal open(core::ClientId client, const StartReplay& order, const Catalog& catalog);
  // Sends a chunk now, or in its turn once there is room. Returns how many bytes it read.
  std::size_t advance(core::ClientId client, std::uint64_t replay, std::size_t most_bytes);
  // Sends the chunks that have had to wait, until it has read that much.
  void catch_up(std::size_t most_bytes);
  void stop(core::ClientId client, std::uint64_t replay);
  // Ends those that these rights do not allow.
  void restrict(core::ClientId client, const core::Rights& rights);
  void leave(core::ClientId client);
  // Ends them all with a gap, because a rollback voids their readers.
  void abandon();

 private:
  using Key = std::pair<core::ClientId, std::uint64_t>;
  struct Replay {
    std::string pattern;
    std::unique_ptr<HistoryReader> reader;
  };
  struct Request {
    Key replay;
    std::size_t most_bytes = 0;
  };

  std::size_t send_chunk(const Request& request);
  // Reads no message. False if there is then nothing to say.
  bool send_empty_chunk(const Key& key);

  BufferedStore& disk_;
  Events& events_;
  OutputRoom& output_;
  const Time& now_;
  const Amount chunk_;
  std::map<Key, Replay> readers_;
  std::deque<Request> waiting_;
};

}  // namespace holler::engine
