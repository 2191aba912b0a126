#include "broker/server/broker_context.h"

#include <event2/util.h>
#include <cstdint>
#include <string_view>
#include <utility>

#include "broker/server/memory/heap_trimmer.h"

namespace holler::server {
namespace {

ShardContexts make_shard_contexts(const Settings& settings) {
  HeapTrimmer::configure_allocator();
  ShardContexts shards;
  for (std::size_t index = 0; index < settings.threads; ++index) {
    shards.emplace_back(settings, index);
  }
  return shards;
}

engine::BrokerId random_broker_id() {
  engine::BrokerId id = 0;
  evutil_secure_rng_get_bytes(&id, sizeof(id));
  return id | 2U;  // Above the ids that stand for no broker, and for the only one.
}

engine::Engine::Setup engine_setup(Stores stores, BrokerContext& broker) {
  const Settings& settings = broker.settings;
  MemoryMeter& memory = broker.memory;
  const auto find_user = [&users = broker.users](std::string_view name) {
    const auto table = users.get();
    const auth::Account* account = table->find(name);
    return account == nullptr ? nullptr : std::shared_ptr<const core::User>(table, account);
  };
  return {.open_durable = std::move(stores.open_durable),
          .open_memory = std::move(stores.open_memory),
          .durable_store_exists = stores.durable_store_exists,
          .has_durable_store_appeared = std::move(stores.has_durable_store_appeared),
          .window = settings.limits.storage_window(),
          .memory_limit = settings.limits.memory_queue_share(),
          .caps = settings.queue_caps,
          .warn = settings.warn,
          .read_fields = stores.read_fields,
          .find_user = find_user,
          .output_room = [&memory] { return memory.room_for_stored_output(); },
          .small_output_room = [&memory] { return memory.room_for_small_output(); },
          .are_backlogs_full = [&memory] { return memory.are_backlogs_full(); },
          .report_id_memory = [&memory](std::size_t bytes) { return memory.set_id_memory(bytes); },
          .cluster = {broker.id_in_cluster, settings.cluster.timeout, settings.cluster.local,
                      settings.cluster.are_properties},
          .awaited = &broker.awaited};
}

std::unique_ptr<cluster::Bridge> start_bridge(BrokerContext& broker) {
  const Settings& settings = broker.settings;
  if (!settings.cluster.server) return nullptr;
  return std::make_unique<cluster::Bridge>(cluster::Bridge::Setup{
      broker.id_in_cluster, settings.cluster, settings.limits, settings.threads,
      broker.engine_runner, [&broker] { wake_all(broker.shards); }, settings.warn, settings.inform,
      broker.remote_replies.own_key(),
      std::bind_front(&pubsub::RemoteReplies::learn_key, &broker.remote_replies)});
}

}  // namespace

std::shared_ptr<const auth::UserTable> CurrentUsers::get() const {
  const std::scoped_lock lock(mutex_);
  return table_;
}

void CurrentUsers::replace(core::Access access) {
  const std::scoped_lock lock(mutex_);
  table_ = std::make_shared<auth::UserTable>(std::move(access), table_.get());
}

BrokerContext::BrokerContext(Settings all_settings, Stores stores,
                             std::vector<session::Protocol> all_protocols)
    : settings(std::move(all_settings)),
      protocols(std::move(all_protocols)),
      shards(make_shard_contexts(settings)),
      password_checker(
          settings.threads, [this](std::size_t shard) { shards[shard].waker.wake(); },
          settings.warn),
      id_in_cluster(settings.cluster.server ? random_broker_id() : 0),
      engine_runner(engine_setup(std::move(stores), *this), settings.threads,
                    [this] { wake_all(shards); }),
      bridge(start_bridge(*this)) {}

std::chrono::seconds BrokerContext::uptime() const {
  return std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() -
                                                          started_at);
}

session::Statistics BrokerContext::statistics() const {
  const auto sum = [this](Counter Stats::* counter) {
    std::uint64_t total = 0;
    for (const ShardContext& shard : shards) total += (shard.stats.*counter).get();
    return total;
  };
  const MemoryUsage used = memory.usage();
  const engine::EngineRunner::Status status = engine_runner.status();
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

      {"memory_input", used.input},
      {"memory_backlog", used.backlog},
      {"memory_subscriptions", used.subscriptions},
      {"queues", status.queues},
      {"jobs_held", status.jobs_held},
      {"damaged_messages", status.damaged_messages},
      {"storage_healthy", status.healthy ? 1U : 0U},
      {"storage_slow", status.store_wait >= engine::EngineRunner::kSlow ? 1U : 0U},
      {"storage_wait_ms", static_cast<std::uint64_t>(status.store_wait.count())},
  };
  if (bridge != nullptr) {
    figures.push_back({"cluster_connected", bridge->is_connected() ? 1U : 0U});
    figures.push_back({"cluster_gaps", bridge->gaps()});
  }
  if (tls != nullptr) {
    const std::chrono::seconds expiry = tls->identity().expiry.time_since_epoch();
    figures.push_back({"tls_certificate_expiry", static_cast<std::uint64_t>(expiry.count())});
  }
  figures.push_back({"uptime_seconds", static_cast<std::uint64_t>(uptime().count())});
  figures.push_back({"threads", shards.size()});
  return {.figures = std::move(figures), .commit_times = engine_runner.commit_times()};
}

}  // namespace holler::server
