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

std::shared_ptr<core::NamespaceTable> declare_namespaces(const Settings& settings) {
  auto namespaces = std::make_shared<core::NamespaceTable>(settings.warn);
  namespaces->declare(settings.access.namespaces);
  return namespaces;
}

auth::PasswordChecker::Setup password_checker_setup(BrokerContext& broker) {
  return {.shards = broker.settings.threads,
          .max_threads = broker.settings.password_threads,
          .wake = [&broker](std::size_t shard) { broker.shards[shard].waker.wake(); },
          .warn = broker.settings.warn,
          .can_borrow_memory = std::bind_front(&MemoryMeter::can_lend, &broker.memory),
          .set_borrowed_memory = std::bind_front(&MemoryMeter::set_hash_memory, &broker.memory)};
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
          .awaited = &broker.awaited,
          .namespaces = broker.namespaces};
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

void CurrentUsers::replace(auth::Access access) {
  const std::scoped_lock lock(mutex_);
  table_ = std::make_shared<auth::UserTable>(std::move(access), table_.get());
}

BrokerContext::BrokerContext(Settings all_settings, Stores stores,
                             std::vector<session::Protocol> all_protocols)
    : settings(std::move(all_settings)),
      protocols(std::move(all_protocols)),
      shards(make_shard_contexts(settings)),
      namespaces(declare_namespaces(settings)),
      password_checker(password_checker_setup(*this)),
      id_in_cluster(settings.cluster.server ? random_broker_id() : 0),
      engine_runner(engine_setup(std::move(stores), *this), settings.threads,
                    [this] { wake_all(shards); }),
      bridge(start_bridge(*this)) {}

std::chrono::seconds BrokerContext::uptime() const {
  return std::chrono::duration_cast<std::chrono::seconds>(std::chrono::steady_clock::now() -
                                                          started_at);
}

session::Statistics BrokerContext::statistics(const core::Namespace* only) const {
  using pubsub::Counters;
  const auto sum = [this](Counter Stats::* counter) {
    std::uint64_t total = 0;
    for (const ShardContext& shard : shards) total += (shard.stats.*counter).get();
    return total;
  };
  const auto routed = [&](Counter Counters::* counter) {
    const auto ns = only != nullptr ? std::optional(only->index) : std::nullopt;
    std::uint64_t total = 0;
    for (const ShardContext& shard : shards) total += shard.stats.routed.sum(counter, ns);
    return total;
  };
  std::vector<session::Statistic> figures;
  const auto add = [&](std::initializer_list<session::Statistic> more) {
    figures.insert(figures.end(), more);
  };
  const engine::EngineRunner::Status status = engine_runner.status();

  if (only == nullptr) {
    add({{"connections", sum(&Stats::connections)},
         {"connections_total", sum(&Stats::connections_total)}});
  } else {
    add({{"connections", only->connections}});
  }
  add({{"subscriptions", routed(&Counters::subscriptions)},
       {"messages_in", routed(&Counters::messages_in)},
       {"messages_out", routed(&Counters::messages_out)},
       {"bytes_in", routed(&Counters::bytes_in)},
       {"bytes_out", routed(&Counters::bytes_out)}});
  if (only == nullptr) {
    const MemoryUsage used = memory.usage();
    add({{"paused_publishers", sum(&Stats::paused_publishers)},
         {"slow_consumers", sum(&Stats::slow_consumers)},
         {"login_failures", sum(&Stats::login_failures)},
         {"memory_input", used.input},
         {"memory_backlog", used.backlog},
         {"memory_subscriptions", used.subscriptions},
         {"queues", status.queues},
         {"jobs_held", status.jobs_held},
         {"damaged_messages", status.damaged_messages}});
  } else {
    add({{"queues", only->queues},
         {"jobs_held", only->jobs_held},
         {"caps_reached", only->caps_reached}});
    if (only->max_memory != 0) {
      add({{"queue_memory", only->memory_bytes}, {"max_memory", only->max_memory}});
    }
    if (only->max_disk != 0) add({{"disk", only->disk_bytes}, {"max_disk", only->max_disk}});
  }
  add({{"storage_healthy", status.healthy ? 1U : 0U},
       {"storage_slow", status.store_wait >= engine::EngineRunner::kSlow ? 1U : 0U},
       {"storage_wait_ms", static_cast<std::uint64_t>(status.store_wait.count())}});
  if (bridge != nullptr) {
    add({{"cluster_connected", bridge->is_connected() ? 1U : 0U},
         {"cluster_gaps", bridge->gaps()}});
  }
  if (tls != nullptr) {
    const std::chrono::seconds expiry = tls->identity().expiry.time_since_epoch();
    figures.push_back({"tls_certificate_expiry", static_cast<std::uint64_t>(expiry.count())});
  }
  figures.push_back({"uptime_seconds", static_cast<std::uint64_t>(uptime().count())});
  figures.push_back({"threads", shards.size()});
  return {.figures = std::move(figures),
          .commit_times = only == nullptr ? engine_runner.commit_times() : core::Histogram()};
}

}  // namespace holler::server
