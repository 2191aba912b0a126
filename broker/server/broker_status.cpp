#include "broker/server/broker_status.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "broker/cluster/bridge.h"
#include "broker/engine/engine_runner.h"
#include "broker/server/memory/memory_meter.h"

namespace holler::server {

bool BrokerStatus::is_storage_healthy() const { return storage_.status().healthy; }

std::chrono::seconds BrokerStatus::uptime() const {
  return std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() -
                                                          started_);
}

session::Statistics BrokerStatus::statistics() const {
  const auto sum = [this](Counter Stats::* counter) {
    std::uint64_t total = 0;
    for (const ShardContext& shard : shards_) total += (shard.stats.*counter).get();
    return total;
  };
  const MemoryUsage memory = memory_.usage();
  const engine::EngineRunner::Status storage = storage_.status();
  std::vector<session::Statistic> figures{
      {"connections", sum(&Stats::connections)},
      {"connections_total", sum(&Stats::connections_total)},
      {"subscriptions", sum(&Stats::subscriptions)},
      {"messages_in", sum(&Stats::messages_in)},
      {"messages_out", sum(&Stats::messages_out)},
      {"bytes_in", sum(&Stats::bytes_in)},
      {"bytes_out", sum(&Stats::bytes_out)},
      {"paused_publishers", sum(&Stats::paused_publishers)},
      {"slow_consumers", sum(&Stats::slow_consumers)},
      {"login_failures", sum(&Stats::login_failures)},

      {"memory_input", memory.input},
      {"memory_backlog", memory.backlog},
      {"memory_subscriptions", memory.subscriptions},
      {"queues", storage.queues},
      {"jobs_held", storage.jobs_held},
      {"damaged_messages", storage.damaged_messages},
      {"storage_healthy", storage.healthy ? 1U : 0U},
      {"storage_slow", storage.store_wait >= engine::EngineRunner::kSlow ? 1U : 0U},
      {"storage_wait_ms", static_cast<std::uint64_t>(storage.store_wait.count())},
  };
  if (bridge_ != nullptr) {
    figures.push_back({"cluster_connected", bridge_->is_connected() ? 1U : 0U});
    figures.push_back({"cluster_gaps", bridge_->gaps()});
    figures.push_back({"cluster_jobs_lost", sum(&Stats::cluster_jobs_lost)});
  }
  if (tls_ != nullptr) {
    const std::chrono::seconds expiry = tls_->identity().expiry.time_since_epoch();
    figures.push_back({"tls_certificate_expiry", static_cast<std::uint64_t>(expiry.count())});
  }
  figures.push_back({"uptime_seconds", static_cast<std::uint64_t>(uptime().count())});
  figures.push_back({"threads", shards_.size()});
  return {.figures = std::move(figures), .commit_times = storage_.commit_times()};
}

}  // namespace holler::server
