#include "broker/engine/cluster/remote_consumers.h"

#include "broker/engine/cluster/wire.h"
#include "broker/engine/dispatch/last_attempt.h"

namespace holler::engine {

void RemoteConsumers::settle(ClientId client, const HeldJob& job, const Outcome& outcome) {
  send_settlement(job.queue->home, client, static_cast<DeliveryId>(job.job), outcome);
  note_unconfirmed(client, job.queue->home);
}

void RemoteConsumers::send_settlement(BrokerId home, ClientId client, DeliveryId delivery,
                                      const Outcome& outcome) {
  const auto& [action, delay, error] = outcome;
  const auto number = static_cast<std::uint32_t>(action);
  const Duration::rep delay_ms = delay.value_or(Duration(0)).count();
  peer::Item* item = parts_.links.last_item(home);
  if (item == nullptr || !item->has_settle() || item->client() != client ||
      item->settle().action() != number || item->settle().has_delay() != delay.has_value() ||
      item->settle().delay_ms() != delay_ms || item->settle().error() != error) {
    item = &parts_.links.send(home, client);
    write_outcome(outcome, *item->mutable_settle());
  }
  item->mutable_settle()->add_deliveries(delivery);
}

void RemoteConsumers::cancel(const Consumer& consumer) {
  peer::Item& item = parts_.links.send(consumer.queue->home, consumer.worker->id);
  write_namespace(*consumer.queue->parent, item);
  item.set_queue(consumer.queue->name);
  item.set_cancel(consumer.tag);
  note_unconfirmed(consumer.worker->id, consumer.queue->home);
}

void RemoteConsumers::note_unconfirmed(ClientId client, BrokerId home) {
  if (const auto found = clients_.find(client);
      found != clients_.end() && parts_.links.is_open(home)) {
    found->second.homes[home].needs_ping = true;
  }
}

std::vector<CallPtr> RemoteConsumers::ping_homes(ClientId client) {
  std::vector<CallPtr> calls;
  if (!has_homes(client)) return calls;
  for (auto& [home, state] : clients_.at(client).homes) {
    if (!std::exchange(state.needs_ping, false)) continue;
    parts_.links.send(calls.emplace_back(parts_.links.make_call(home))).set_ping(true);
  }
  return calls;
}

void RemoteConsumers::describe(ClientId client, const Consume& command, peer::Consume& out) const {
  Worker* worker = parts_.workers.find(client);
  const Worker::ScopeLimit* limit = worker != nullptr ? worker->limit_of(command.scope) : nullptr;
  write_consume(command, limit != nullptr ? limit->prefetch : 0, out);
}

Refusal RemoteConsumers::add(ClientId client, Queue& queue, const Consume& command) {
  Refusal refusal = parts_.workers.add_consumer(client, queue, command);
  if (refusal) cancel({&parts_.workers.find_or_add(client), &queue, command.tag});
  return refusal;
}

void RemoteConsumers::begin_get(ClientId client, const Get& command) {
  clients_[client].gets[command.tag] = {command};
  parts_.workers.find_or_add(client).description = command.holder;
}

bool RemoteConsumers::end_get(ClientId client, core::Tag tag) {
  const auto get = clients_[client].gets.extract(tag);
  return !get.empty() && get.mapped().has_job;
}

void RemoteConsumers::set_prefetch(ClientId client, const SetPrefetch& command) {
  const auto found = clients_.find(client);
  if (found == clients_.end()) return;
  for (auto& [home, state] : found->second.homes) {
    peer::SetPrefetch& out = *parts_.links.send(home, client).mutable_set_prefetch();
    out.set_scope(command.scope);
    out.set_count(command.count);
    out.set_shared(command.shared);
    state.needs_ping = true;
  }
}

void RemoteConsumers::leave(ClientId client) {
  const auto entry = clients_.extract(client);
  if (entry.empty()) return;
  for (const auto& [home, state] : entry.mapped().homes) {
    parts_.links.send(home, client).set_leave(true);
    wanting_written_.erase({client, home});
  }
}

void RemoteConsumers::on_delivery(BrokerId peer, NamespaceIndex ns, const peer::Item& item) {
  // If the client has left, its home has been told, and takes the job back.
  const auto client = clients_.find(item.client());
  if (client == clients_.end()) return;
  const peer::Delivery& in = item.delivery();
  JobDelivery job{.tag = static_cast<core::Tag>(in.tag()),
                  .queue = item.queue(),
                  .attempt = in.message().attempts(),
                  .message = read_message(in.message(), parts_.links.settings()),
                  .remaining = in.remaining(),
                  .lasting_id = in.lasting_id(),
                  .ns = ns};
  client->second.homes[peer].unreported_bytes += job.memory_bytes();
  if (in.wants_written()) wanting_written_.emplace(item.client(), peer);
  Queue* queue = parts_.catalog.find_at(peer, ns, item.queue());
  if (queue == nullptr || !deliver(item.client(), client->second, *queue, in, std::move(job))) {
    send_settlement(peer, item.client(), in.id(), {Settle::Action::kReturn});
  }
  if (parts_.memory.output.left() == 0 && paused_homes_.insert(peer).second)
    parts_.links.send(peer).set_pause(true);
}

bool RemoteConsumers::deliver(ClientId id, Client& client, Queue& queue, const peer::Delivery& in,
                              JobDelivery job) {
  HeldJob held{.queue = &queue,
               .job = static_cast<JobId>(in.id()),
               .lasting_id = job.lasting_id,
               .attempt = job.attempt,
               .bytes = static_cast<std::uint32_t>(job.message.payload.size())};
  if (const auto get = client.gets.find(job.tag); get != client.gets.end()) {
    get->second.has_job = held.was_fetched = true;
    held.scope = get->second.command.scope;
    job.finished = get->second.command.no_ack;
  } else {
    held.consumer = parts_.workers.find_consumer(id, queue, job.tag);
    if (held.consumer == nullptr) return false;
    if (parts_.workers.gets_no_more_jobs(*held.consumer)) {
      cancel(*held.consumer);  // Or the job would come straight back.
      return false;
    }
    held.scope = held.consumer->scope;
    job.finished = held.consumer->no_ack;
  }
  Worker& worker = parts_.workers.find_or_add(id);
  held.runs_alone =
      runs_alone(queue, {.attempts = job.attempt},
                 held.consumer != nullptr ? held.consumer->kind : Consume::Kind::kPlain);
  held.start(held.consumer);
  count_activity(worker, queue, held.consumer, &Activity::delivered);
  job.deadline = held.time_to_settle;
  job.delivery = parts_.workers.next_delivery();
  job.reports_attempts = queue.spec().retry.reports_attempts;
  if (job.finished) {
    count_activity(worker, queue, held.consumer, &Activity::acknowledged);
    send_settlement(queue.home, id, in.id(), {Settle::Action::kAck});
  } else {
    parts_.workers.hold(worker, job.delivery, held);
  }
  worker.unsent_bytes += job.memory_bytes();
  parts_.memory.output.take(job.memory_bytes());
  parts_.memory.events.push_back({id, std::move(job)});
  return true;
}

void RemoteConsumers::on_ended(BrokerId peer, NamespaceIndex ns, const peer::Item& item) {
  const peer::ConsumerEnded& in = item.ended();
  const Queue* queue = parts_.catalog.find_at(peer, ns, item.queue());
  if (queue == nullptr) return;
  if (Consumer* consumer =
          parts_.workers.find_consumer(item.client(), *queue, static_cast<core::Tag>(in.tag()))) {
    parts_.workers.end_consumer(*consumer, {.denied = in.denied(), .lost = in.lost()});
  }
}

void RemoteConsumers::grant_room() {
  if (!paused_homes_.empty() && parts_.memory.output.ask(OutputBudget::Use::kJobs)) {
    for (const BrokerId home : std::exchange(paused_homes_, {}))
      parts_.links.send(home).set_pause(false);
  }
  std::erase_if(wanting_written_, [this](const auto& each) {
    const auto& [client, home] = each;
    const Worker* worker = parts_.workers.find(client);
    if (worker != nullptr && parts_.workers.is_window_full(*worker)) return false;
    parts_.links.send(home, client)
        .set_written(std::exchange(clients_.at(client).homes[home].unreported_bytes, 0));
    return true;
  });
}

void RemoteConsumers::detach(BrokerId peer) {
  paused_homes_.erase(peer);
  parts_.settler.take_back([=](const Queue& queue) { return queue.home == peer; });
  for (auto& [id, client] : clients_) {
    client.homes.erase(peer);
    wanting_written_.erase({id, peer});
  }
}

void RemoteConsumers::attach(BrokerId peer, const std::vector<Queue*>& queues) {
  peer::Attach& out = *parts_.links.send(peer).mutable_attach();
  for (const Queue* queue : queues) {
    for (const Consumer* consumer : queue->consumers) {
      const ClientId client = consumer->worker->id;
      note_request(client, peer);
      peer::Attach::Consumer& added = *out.add_consumers();
      added.set_client(client);
      write_namespace(*queue->parent, added);
      added.set_queue(queue->name);
      describe(client,
               {.tag = consumer->tag,
                .prefetch = consumer->prefetch,
                .scope = consumer->scope,
                .no_ack = consumer->no_ack,
                .exclusive = consumer->exclusive,
                .kind = consumer->kind,
                .priority = consumer->priority},
               *added.mutable_consume());
    }
  }
}

}  // namespace holler::engine
