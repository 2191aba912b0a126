#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/error.h"
#include "broker/core/histogram.h"
#include "broker/core/message/delivery.h"
#include "broker/core/topic/topic_map.h"

namespace holler::session {

struct Statistic {
  std::string_view name;
  std::uint64_t value;
};

struct Statistics {
  core::Refusal refusal;
  std::vector<Statistic> figures;
  core::Histogram commit_times;
};

struct TopicListing {
  core::Refusal refusal;
  std::vector<core::TopicMap::Row> rows;  // Sorted; valid until a subscription changes.
  std::size_t omitted = 0;
};

struct ConnectionInfo {
  core::ClientId id = 0;
  std::string name;
  std::string user;
  std::string_view protocol;
  std::string address;
  bool admitted = false;
  std::chrono::seconds age{};
  std::size_t subscriptions = 0;
  std::size_t backlog = 0;
  std::size_t publishers_waiting = 0;  // How many publishers wait for it.
  bool paused = false;                 // It waits for a subscriber, or for memory.
};

struct ConnectionListing {
  core::Refusal refusal;
  // Those that make publishers wait come first. Then the order is by backlog, and by id.
  std::vector<ConnectionInfo> rows;
  std::size_t omitted = 0;
};

// What a client may learn about the broker and other clients, and do to them.
class Admin {
 public:
  // `filter` is a pattern, a topic, or empty for all. Anything else is refused.
  virtual TopicListing list_topics(std::string_view filter) = 0;
  virtual Statistics statistics() = 0;
  // These two call `done` at once or later, unless this client has closed by then.
  virtual void list_connections(std::function<void(const ConnectionListing&)> done) = 0;
  virtual void kick(core::ClientId target,
                    std::function<void(const core::Refusal&, bool found)> done) = 0;

  // These three need no rights.
  virtual bool is_healthy() const = 0;
  // The broker still serves, but is about to stop.
  virtual bool is_draining() const = 0;
  // Empty if the broker is not part of a cluster.
  virtual std::optional<bool> is_cluster_connected() const = 0;

 protected:
  ~Admin() = default;
};

}  // namespace holler::session
