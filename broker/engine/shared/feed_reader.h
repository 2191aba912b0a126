#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "broker/engine/lane/lane.h"

namespace holler::engine {

// Reads the kept messages of all brokers from a shared store, and passes them to the shards: that
// is their only way to subscribers. It belongs to the durable lane.
class FeedReader {
 public:
  explicit FeedReader(Lane& durable_lane) : durable_lane_(durable_lane) {}

  // The feed may have grown.
  void wake() { may_have_more_ = true; }
  // While the shards are behind with earlier messages, new ones wait in the store.
  void read();
  bool has_more() const;
  Time next_run() const;

 private:
  struct Page {
    std::weak_ptr<const void> entries;  // They last until every shard has had them.
    std::size_t bytes = 0;
  };

  bool has_room() const;
  void read_page();

  Lane& durable_lane_;

  bool may_have_more_ = false;
  std::uint64_t own_messages_read_ = 0;
  std::deque<Page> pages_;
};

}  // namespace holler::engine
