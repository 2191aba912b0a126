#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/catalog/client_rights.h"

namespace holler::engine {

// The clients that are reading history. Each gets one chunk at a time, when it asks. It belongs to
// the durable lane.
class Replays {
 public:
  Replays(Lane& durable_lane, Catalog& catalog, std::size_t chunk_bytes, std::size_t max_replays)
      : durable_lane_(durable_lane),
        catalog_(catalog),
        max_chunk_{4096, chunk_bytes},
        max_replays_(max_replays) {}

  // The answer's count is the newest seq.
  Refusal open(const Submission& from, const StartReplay& command, Answer& answer);
  bool has_reader(ClientId client) const;
  // Sends a chunk now, or else in its turn once the output budget allows.
  void advance(ClientId client, std::uint64_t replay, std::size_t most_bytes);
  void send_waiting();
  void stop(ClientId client, std::uint64_t replay);
  void stop_forbidden(ClientId client, const ClientRights& rights);
  void stop_all(ClientId client);
  // Ends them all with a gap, because a rollback invalidates their readers.
  void roll_back();

 private:
  using Key = std::pair<core::ClientId, std::uint64_t>;
  struct Replay {
    const core::Namespace* ns = nullptr;
    std::string pattern;
    std::unique_ptr<store::HistoryReader> reader;
  };
  struct Request {
    Key replay;
    std::size_t most_bytes = 0;
  };

  // If `most` is empty, it reports only a gap or the end. Returns whether it sent anything.
  bool send_chunk(const Key& key, Amount most);
  // As much as the request and the output budget allow.
  void send_full_chunk(const Request& request);

  Lane& durable_lane_;
  Catalog& catalog_;
  const Amount max_chunk_;
  const std::size_t max_replays_;
  std::map<Key, Replay> readers_;
  std::deque<Request> waiting_for_output_;
};

}  // namespace holler::engine
