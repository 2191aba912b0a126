#include "broker/server/shard.h"

#include "broker/core/buffer/shrink.h"
#include "broker/server/broker.h"
#include "broker/server/storage_thread.h"

namespace holler::server {
namespace {

constexpr std::size_t kBytesPerClient = 1500;

}  // namespace

Shard::Shard(Broker& broker, std::size_t index, std::shared_ptr<const UserTable> roster)
    : broker_(broker),
      settings_(broker.settings()),
      index_(index),
      channel_(*this),
      storage_(*this),
      cluster_(settings_.cluster.server ? std::make_unique<ClusterLink>(*this) : nullptr),
      router_(*this),
      requests_(*this),
      back_pressure_(*this),
      authenticator_(*this, std::move(roster)),
      memory_(*this),
      large_input_(*this),
      heap_trimmer_(loop_),
      connection_setup_(*this),
      stop_deadline_(loop_, [this] {
        for (const auto& [id, client] : clients_) client->connection_.abort();
      }) {}

void Shard::run() {
  while (!closing_ || !clients_.empty()) take_turn();
}

void Shard::take_turn() {
  loop_.poll(/*wait=*/resuming_.empty() && !loop_.has_output() &&
             !(cluster_ && cluster_->has_more()));
  read_mail();
  authenticator_.read_answers();
  if (cluster_) cluster_->read();
  if (loop_.between_rounds()) resume_clients();
  heap_trimmer_.observe(clients_.size() * kBytesPerClient + loop_.blocks().bytes_in_use() +
                        stats_.memory_input.get() + stats_.memory_unwritten.get() +
                        stats_.memory_subscriptions.get());

  // Mail leaves first, so that no client sees a confirmation before the other shards can know.
  send_mail();
  loop_.flush();
  if (loop_.between_rounds()) ++round_;

  if (!retired_.empty()) {
    for (const core::ClientId id : std::exchange(retired_, {})) clients_.erase(id);
    core::shrink_if_sparse(clients_);
    stats_.connections.set(clients_.size());
  }
  memory_.end_turn();
  large_input_.give_turns();
  send_mail();
}

// Each parcel is read after the news that its sender had, and before any that it caused.
void Shard::read_mail() {
  const std::uint64_t editions = broker_.storage_thread().editions();
  channel_.read();
  storage_.read_until(editions);
}

// Storage last, so that its news cannot overtake a parcel with earlier messages.
void Shard::send_mail() {
  channel_.hand_over();
  if (cluster_) cluster_->hand_over();
  storage_.hand_over();
}

void Shard::resume_clients() {
  for (const core::ClientId id : std::exchange(resuming_, {})) {
    if (Client* client = find(id)) {
      client->resuming_ = false;
      client->connection_.offer_input();
    }
  }
}

void Shard::adopt(std::unique_ptr<Client> client) {
  const core::ClientId id = client->id();
  clients_.emplace(id, std::move(client));
  stats_.connections.set(clients_.size());
  stats_.connections_total.add();
}

Client* Shard::find(core::ClientId id) {
  const auto found = clients_.find(id);
  return found == clients_.end() ? nullptr : found->second.get();
}

void Shard::run_on(std::size_t index, Task task) {
  if (index == index_) {
    task(*this);
  } else {
    channel_.post(index, std::move(task));
  }
}

void Shard::run_everywhere(const Task& task) {
  for (std::size_t index = 0; index < settings_.threads; ++index) run_on(index, task);
}

void Shard::stop() {
  stopping_ = true;
  connection_setup_.close();
  send_mail();  // Every shard's barrier must come after this one's last commands.
  run_everywhere([](Shard& shard) {
    if (++shard.shards_stopped_ < shard.settings_.threads) return;
    shard.storage_.when_answered(shard.storage_.ask(shard.own_id(), engine::Barrier(), {}),
                                 [&shard](const engine::Answer&) { shard.close_clients(); });
  });
}

void Shard::close_clients() {
  closing_ = true;
  for (const auto& [id, client] : clients_) {
    client->mark_close_orderly();
    client->close({core::ErrorCode::kShuttingDown, "the broker is stopping; connect again later"});
  }
  stop_deadline_.start(settings_.shutdown_timeout);
}

}  // namespace holler::server
