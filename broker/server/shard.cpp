#include "broker/server/shard.h"

#include <utility>

#include "broker/server/cluster/cluster_link.h"

namespace holler::server {
namespace {

constexpr std::size_t kBytesPerClient = 1500;

}  // namespace

template <class Part>
PerShard<Part> Shard::per_shard(Part Shard::* part) {
  return {channel_, [this, part](std::size_t index) -> Part& { return *shards_[index].*part; }};
}

Shard::Shard(ShardContext& context, BrokerContext& broker,
             const std::vector<std::unique_ptr<Shard>>& shards)
    : context_(context),
      shards_(shards),
      channel_(
          context, [this](std::size_t index) -> ShardChannel& { return shards_[index]->channel_; },
          router_, storage_),
      all_shards_(channel_, [this](std::size_t index) -> Shard& { return *shards_[index]; }),
      storage_(context, broker.shards, broker.engine_runner, broadcast_events_),
      cluster_(make_cluster_view(broker)),
      memory_(context, broker.memory, router_, channel_, *cluster_),
      router_({context.settings.limits, context.loop, *broker.namespaces, context.stats.routed,
               broker.encodings, broker.remote_replies, channel_, *cluster_, memory_,
               broker.awaited}),
      throttle_(context.loop, clients_, memory_),
      input_limiter_(context, broker.shards, clients_, memory_, broker.input_permits),
      reclaimer_(context, clients_, memory_, throttle_, input_limiter_,
                 per_shard(&Shard::reclaimer_)),
      heap_trimmer_(context.loop),
      back_pressure_(context, clients_, per_shard(&Shard::back_pressure_)),
      broadcast_events_(context, router_, *cluster_, clients_, memory_, throttle_),
      refusal_log_(context.settings.warn),
      namespace_admission_(*broker.namespaces, context.settings),
      authenticator_({context, clients_, broker.connection_limit, broker.password_checker,
                      namespace_admission_},
                     broker.users.get()),
      survey_(context, broker, clients_, router_, per_shard(&Shard::router_)),
      services_{context,        broker,         clients_,
                channel_,       router_,        storage_,
                *cluster_,      authenticator_, namespace_admission_,
                back_pressure_, input_limiter_, memory_,
                throttle_,      refusal_log_,   survey_},
      connection_setup_(services_),
      stop_deadline_(context.loop,
                     [this] {
                       for (auto& [id, client] : clients_) client.mutable_connection().abort();
                     }),
      clients_(context, per_shard(&Shard::clients_), broker.connection_limit) {}

std::unique_ptr<ClusterView> Shard::make_cluster_view(BrokerContext& broker) {
  if (broker.bridge == nullptr) return std::make_unique<ClusterView>();
  return std::make_unique<ClusterLink>(ClusterLink::Setup{context_, *broker.bridge,
                                                          broker.remote_replies, router_, channel_,
                                                          storage_, clients_, throttle_, survey_});
}

void Shard::run() {
  while (!is_closing_ || clients_.size() > 0) run_iteration();
}

// Handles ready sockets, exchanges messages with other threads, and then writes output.
void Shard::run_iteration() {
  net::Loop& loop = context_.loop;
  const Stats& stats = context_.stats;
  loop.poll(/*wait=*/!clients_.has_clients_to_resume() && !loop.has_output() &&
            !cluster_->has_more_to_read());
  channel_.read();
  authenticator_.read_results();
  cluster_->read();
  if (loop.between_rounds()) clients_.resume_clients();
  heap_trimmer_.observe(clients_.size() * kBytesPerClient + loop.blocks().bytes_in_use() +
                        stats.memory_input.get() + stats.memory_pending_storage.get() +
                        stats.memory_subscriptions.get());

  // This comes before the output, so that the other shards know of a change by the time that a
  // client sees it confirmed.
  send_to_other_threads();
  loop.flush();
  if (loop.between_rounds()) ++context_.round;

  clients_.destroy_closed();
  router_.presence().settle();  // Those that have closed leave the roster before it is counted.
  memory_.end_iteration();
  reclaimer_.end_iteration();
  if (throttle_.resume_if_room()) reclaimer_.on_publishers_resumed();
  input_limiter_.grant_permits();
  send_to_other_threads();
}

// Storage last, so that its events cannot overtake earlier messages to other shards.
void Shard::send_to_other_threads() {
  router_.presence().settle();
  channel_.send();
  cluster_->send();
  storage_.send();
}

void Shard::assign(std::size_t shard, const std::shared_ptr<AcceptedSocket>& accepted,
                   const net::TlsContext* tls, const session::Protocol& protocol) {
  all_shards_.run_on(shard, [accepted, tls, &protocol](Shard& owner) {
    owner.connection_setup_.start(accepted, tls, protocol);
  });
}

void Shard::replace_users_everywhere(const std::shared_ptr<const auth::UserTable>& users) {
  all_shards_.run_everywhere([users](Shard& shard) { shard.authenticator_.replace_users(users); });
  // Sent now, so that the new users apply on every shard once the caller logs the reload.
  channel_.send();
}

void Shard::stop_all(core::Duration linger) {
  if (context_.is_stopping) return;
  all_shards_.run_everywhere([linger](Shard& shard) { shard.stop(linger); });
}

void Shard::stop(core::Duration linger) {
  context_.is_stopping = true;
  connection_setup_.close_all();
  send_to_other_threads();  // Every shard's barrier must come after this one's last commands.
  all_shards_.run_everywhere([linger](Shard& shard) {
    if (++shard.stopped_shard_count_ < shard.context_.settings.threads) return;
    shard.storage_.submit_for_shard(engine::Barrier(), [&shard, linger](const engine::Answer&) {
      shard.close_clients(linger);
    });
  });
}

void Shard::close_clients(core::Duration linger) {
  is_closing_ = true;
  for (auto& [id, client] : clients_) {
    client.mark_close_orderly();
    client.close({core::ErrorCode::kShuttingDown, "the broker is stopping; connect again later"});
  }
  stop_deadline_.start(linger);
}

}  // namespace holler::server
