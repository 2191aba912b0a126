#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/events.h"
#include "broker/session/storage.h"

namespace holler::server {

class StorageSession;

// One client's replays: subscriptions that first get history, a chunk at a time and as fast as the
// client reads. One chunk is under way for all of them, in round-robin order.
class ClientReplays {
 public:
  explicit ClientReplays(StorageSession& session) : session_(session) {}

  void start(engine::ReplayStart start, std::string pattern, core::Tag tag,
             session::AnswerCallback on_start, session::ResumeCallback on_skipped);
  void receive(const engine::ReplayChunk& replayed);
  void request_chunk();
  void stop(std::string_view pattern, core::Tag tag);
  void clear() { replays_.clear(); }

  bool empty() const { return replays_.empty(); }
  // Whether a live message that has history is left to a replay, which will come to it in order.
  bool will_deliver(std::string_view topic, core::Tag tag) const;

 private:
  struct Replay {
    bool has_begun() const { return !on_start; }

    std::string pattern;
    core::Tag tag;
    bool allows_gap = false;
    session::AnswerCallback on_start;  // Empty once it has been called.
    session::ResumeCallback on_skipped;
    std::uint64_t newest = 0;
    std::uint64_t last_sent = 0;
    bool needs_chunk = false;  // If not, one is under way.
  };

  // Subscribes and answers. False if the replay is refused after all.
  bool begin(std::uint64_t number, const store::HistoryReader::Chunk& first);

  StorageSession& session_;
  std::map<std::uint64_t, Replay> replays_;
  std::uint64_t last_number_ = 0;
  std::uint64_t last_continued_ = 0;
};

}  // namespace holler::server
