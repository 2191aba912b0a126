#include "broker/runtime/shard.h"

#include "broker/core/shrink.h"
#include "broker/runtime/broker.h"
#include "broker/runtime/keeper.h"

namespace holler::runtime {
namespace {

constexpr std::size_t kBytesPerClient = 1500;

}  // namespace

Shard::Shard(Broker& broker, std::size_t index, std::shared_ptr<const Roster> roster)
    : broker_(broker),
      settings_(broker.settings()),
      index_(index),
      post_office_(*this),
      storage_(*this),
      cluster_(settings_.cluster.server ? std::make_unique<ClusterLink>(*this) : nullptr),
      router_(*this),
      requests_(*this),
      flow_(*this),
      gate_(*this, std::move(roster)),
      memory_(*this),
      large_input_(*this),
      janitor_(loop_),
      entrance_(*this),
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
  gate_.read_answers();
  if (cluster_) cluster_->read();
  if (loop_.between_rounds()) resume_clients();
  janitor_.observe(clients_.size() * kBytesPerClient + loop_.blocks().bytes_in_use() +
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
  const std::uint64_t editions = broker_.keeper().editions();
  post_office_.read();
  storage_.read_until(editions);
}

// Storage last, so that its news cannot overtake a parcel with earlier messages.
void Shard::send_mail() {
  post_office_.hand_over();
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
    post_office_.post(index, std::move(task));
  }
}

void Shard::run_everywhere(const Task& task) {
  for (std::size_t index = 0; index < settings_.threads; ++index) run_on(index, task);
}

void Shard::stop() {
  stopping_ = true;
  entrance_.close();
  send_mail();  // Every shard's barrier must come after this one's last commands.
  run_everywhere([](Shard& shard) {
    if (++shard.shards_stopped_ < shard.settings_.threads) return;
    shard.storage_.when_answered(shard.storage_.ask(shard.own_id(), queue::Barrier(), {}),
                                 [&shard](const queue::Answer&) { shard.close_clients(); });
  });
}

void Shard::close_clients() {
  closing_ = true;
  for (const auto& [id, client] : clients_) {
    client->expect_departure();
    client->close({core::ErrorCode::kShuttingDown, "the broker is stopping; connect again later"});
  }
  stop_deadline_.start(settings_.shutdown_timeout);
}

}  // namespace holler::runtime
