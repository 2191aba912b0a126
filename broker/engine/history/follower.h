#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "broker/engine/api/commands.h"
#include "broker/engine/api/events.h"
#include "broker/engine/buffered_store.h"

namespace holler::engine {

class Intake;

// On a store that brokers share, kept messages reach subscribers only through this. Those of other
// brokers also reach the queues in memory, which had this broker's own when they were published.
class Follower {
 public:
  // What goes with a message in the feed.
  static std::string note_for(core::ClientId publisher, std::string_view user,
                              const PublishOptions& options);

  Follower(BufferedStore& disk, BufferedStore& memory, Intake& intake, Events& events)
      : disk_(disk), memory_(memory), intake_(intake), events_(events) {}

  // The store may have news.
  void wake() { is_woken_ = true; }
  // Empty if there are none.
  std::optional<Duration> time_to_news() const;
  // Passes on the news. While the shards are behind with earlier ones, they wait in the store.
  void catch_up();
  // After a commit or a rollback.
  void end_group() { relayed_.clear(); }

 private:
  struct Page {
    std::weak_ptr<const void> messages;  // They last until every shard has had them.
    std::size_t bytes = 0;
  };

  bool has_news() const;
  bool has_room() const;
  void read_page();

  BufferedStore& disk_;
  BufferedStore& memory_;
  Intake& intake_;
  Events& events_;
  bool is_woken_ = false;
  std::uint64_t fed_seen_ = 0;
  std::deque<Page> pages_;
  std::deque<Publish> relayed_;
};

}  // namespace holler::engine
