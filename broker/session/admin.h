#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/core/error.h"
#include "broker/core/histogram.h"
#include "broker/core/message/delivery.h"
#include "broker/core/namespaces.h"
#include "broker/core/text/units.h"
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

struct NamespaceStatistics {
  const core::Namespace* of = nullptr;
  std::vector<Statistic> figures;
};

struct PastStatistics {
  core::Duration age{0};
  std::vector<Statistic> figures;
};

struct StatisticsHistory {
  core::Refusal refusal;
  std::vector<PastStatistics> samples;  // The oldest is first.
};

// What one broker of a cluster last said of itself.
struct BrokerStatus {
  enum class State : std::uint8_t {
    kServing,
    kDraining,
    kSilent,  // It has died, or it or this broker is cut off.
  };

  std::uint64_t id = 0;  // It changes at each start.
  std::string name;      // Its host and line port, as one printable word.
  std::string release;
  State state = State::kServing;
  std::vector<std::pair<std::string, std::uint64_t>> figures;  // Its Statistics.

  std::string_view state_name() const {
    if (state == State::kSilent) return "silent";
    return state == State::kDraining ? "draining" : "serving";
  }
};

struct BrokerListing {
  core::Refusal refusal;
  std::vector<BrokerStatus> rows;  // This broker, and then the others by name.
};

// Which brokers a listing or a kick concerns: one of these two, or a BrokerStatus::id.
using BrokerChoice = std::optional<std::uint64_t>;
constexpr BrokerChoice kThisBroker;
constexpr BrokerChoice kAllBrokers = 0;

struct TopicListing {
  core::Refusal refusal;
  std::vector<core::TopicMap::Row> rows;  // Sorted; valid until a subscription changes.
  std::size_t omitted = 0;
  std::vector<std::uint64_t> unanswered;  // The brokers whose rows are missing.
};

// What was published to a topic in about the last minute. Under load it is an estimate.
struct TopicTraffic {
  std::string topic;
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;  // Of payloads.
};

struct TrafficListing {
  core::Refusal refusal;
  std::vector<TopicTraffic> rows;         // The busiest topics, in that order.
  std::vector<std::uint64_t> unanswered;  // The brokers whose messages are missing.
};

struct ConnectionInfo {
  core::ClientId id = 0;
  std::string name;
  std::string user;
  std::string protocol;
  std::string address;
  bool admitted = false;
  std::chrono::seconds age{};
  std::size_t subscriptions = 0;
  std::size_t backlog = 0;
  std::size_t publishers_waiting = 0;  // How many publishers wait for it.
  bool paused = false;                 // It waits for a subscriber, or for memory.
  std::uint64_t broker = 0;
};

struct ConnectionListing {
  core::Refusal refusal;
  // Those that make publishers wait come first. Then the order is by backlog, and by id.
  std::vector<ConnectionInfo> rows;
  std::size_t omitted = 0;
  std::vector<std::uint64_t> unanswered;  // The brokers whose rows are missing.
};

using ActLog = std::function<void(std::string_view act)>;

// What a client may learn about the broker and the other clients of its namespace, and do to them.
class Admin {
 public:
  // `filter` is a pattern, a topic, or empty for all. Anything else is refused.
  virtual TopicListing list_topics(std::string_view filter) = 0;
  virtual Statistics statistics() = 0;
  // Empty unless Login::sees_whole_broker(), and it may read statistics. Each is at its index.
  virtual std::vector<NamespaceStatistics> statistics_by_namespace() = 0;
  virtual StatisticsHistory statistics_history() = 0;
  virtual BrokerListing list_brokers() = 0;
  // These four call `done` at once or later, unless this client has closed by then.
  virtual void list_topics(BrokerChoice brokers, std::string_view filter,
                           std::function<void(const TopicListing&)> done) = 0;
  virtual void list_connections(BrokerChoice brokers,
                                std::function<void(const ConnectionListing&)> done) = 0;
  virtual void list_traffic(BrokerChoice brokers,
                            std::function<void(const TrafficListing&)> done) = 0;
  virtual void kick(BrokerChoice broker, core::ClientId target,
                    std::function<void(const core::Refusal&)> done) = 0;

  // These two are for any namespace that the user belongs to. The client does not enter it.
  virtual void list_connections_in(const core::Namespace& where, BrokerChoice brokers,
                                   std::function<void(const ConnectionListing&)> done) = 0;
  virtual void kick_in(const core::Namespace& where, BrokerChoice broker, core::ClientId target,
                       std::function<void(const core::Refusal&)> done) = 0;
  // Succeeds if the user belongs to a namespace of that name. A broker with no users makes one.
  virtual core::Refusal ensure_namespace(std::string_view name) = 0;
  // Returns what logs an act after who the client is now, since its address may be gone later.
  // `where` is null if the acts are not in one namespace.
  virtual ActLog act_log(const core::Namespace* where) = 0;
  // Whether a client of this namespace waits for a reply to `topic`. One of another broker is taken
  // to. It calls `done` at once or later, unless this client has closed by then.
  virtual void find_requester(std::string_view topic, std::function<void(bool)> done) = 0;

  // The rest need no rights.
  virtual bool is_healthy() const = 0;
  // False until it has first read the catalog of a shared store.
  virtual bool knows_queues() const = 0;
  // The broker still serves, but is about to stop.
  virtual bool is_draining() const = 0;
  // It serves only those who settle jobs.
  virtual bool is_stopping() const = 0;
  // Empty if the broker is not part of a cluster.
  virtual std::optional<bool> is_cluster_connected() const = 0;

 protected:
  ~Admin() = default;
};

}  // namespace holler::session
