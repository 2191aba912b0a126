#include "broker/engine/cluster/remote_clients.h"

#include <algorithm>

#include "broker/engine/api/validation.h"
#include "broker/engine/cluster/wire.h"

namespace holler::engine {
namespace {

// No shard has a client with this id.
constexpr ClientId kThePeerItself = UINT64_MAX;

void write_answer(const Answer& answer, peer::Reply& out) {
  if (answer.refusal) write_error(*answer.refusal, *out.mutable_refusal());
  out.set_count(answer.count);
  out.set_consumers(answer.consumers);
  if (!answer.results) return;
  write_page(answer.results->page, *out.mutable_page());
  for (const Job& job : answer.results->jobs) {
    peer::Message& message = *out.add_jobs();
    write_message(job.message, message);
    message.set_attempts(job.attempts);
  }
}

}  // namespace

ClientId RemoteClients::find_or_add(const Origin& origin) {
  const auto [entry, is_new] = ids_.try_emplace(origin, last_id_ + 1);
  if (is_new) {
    origins_[++last_id_] = origin;
    parts_.workers.set_paused(last_id_, paused_peers_.contains(origin.first), parts_.memory.now);
  }
  return entry->second;
}

void RemoteClients::receive(BrokerId peer, NamespaceIndex ns, const peer::Item& item) {
  if (item.has_attach()) {
    attach(peer, item.attach());
    return;
  }
  const ClientId client = find_or_add({peer, item.client()});
  const peer::SetPrefetch& prefetch = item.set_prefetch();
  switch (item.body_case()) {
    case peer::Item::kRequest:
      request(client, ns, item);
      break;
    case peer::Item::kSettle:
      settle(client, item.settle());
      break;
    case peer::Item::kCancel:
      cancel(client, ns, item);
      break;
    case peer::Item::kSetPrefetch:
      parts_.workers.set_prefetch(
          client,
          {prefetch.scope(), static_cast<std::uint16_t>(prefetch.count()), prefetch.shared()});
      break;
    case peer::Item::kWritten:
      parts_.workers.note_written(client, item.written());
      break;
    default:
      // Its broker has settled all that reached it.
      ids_.erase(origins_.extract(client).mapped());
      parts_.settler.close(parts_.memory, client, std::nullopt, /*orderly=*/true, {});
      end(client, /*orderly=*/true);
  }
}

void RemoteClients::request(ClientId client, NamespaceIndex ns, const peer::Item& item) {
  const peer::Request& in = item.request();
  Command command = read_command(in, item.queue());
  if (in.has_consume()) set_scope_prefetch(client, in.consume());
  // The client's broker has compared the settings.
  auto* declaration = std::get_if<DeclareQueue>(&command);
  if (const Queue* queue = parts_.catalog.find(ns, item.queue());
      queue != nullptr && declaration != nullptr) {
    declaration->spec = queue->spec();
  }
  parts_.tasks.add({client, item.call(), std::move(command),
                    in.has_user() ? read_user(in.user()) : nullptr, ns});
}

void RemoteClients::submit_for_peer(BrokerId peer, NamespaceIndex ns, std::uint64_t call,
                                    Command command, peer::Reply reply) {
  const ClientId client = find_or_add({peer, kThePeerItself});
  begun_replies_[{client, call}] = std::move(reply);
  parts_.tasks.add({client, call, std::move(command), nullptr, ns});
}

void RemoteClients::set_scope_prefetch(ClientId client, const peer::Consume& in) {
  if (in.scope() == 0) return;
  parts_.workers.set_prefetch(
      client, {in.scope(), static_cast<std::uint16_t>(in.scope_prefetch()), /*shared=*/true});
}

void RemoteClients::settle(ClientId client, const peer::Settle& in) {
  Settle command = read_settle(in);
  command.is_unconfirmed = true;
  parts_.settler.settle(parts_.memory, client, command);
}

// The reply is an event, so that it follows the consumer's last deliveries.
void RemoteClients::cancel(ClientId client, NamespaceIndex ns, const peer::Item& item) {
  if (Queue* queue = parts_.catalog.find(ns, item.queue())) {
    parts_.workers.cancel(client, *queue, static_cast<core::Tag>(item.cancel()));
  }
  if (item.call() != 0) parts_.memory.events.push_back({client, Answer{item.call()}});
}

void RemoteClients::attach(BrokerId peer, const peer::Attach& in) {
  release_detached(peer, /*orderly=*/false);
  for (const peer::Attach::Consumer& each : in.consumers()) {
    const auto ns = read_namespace(each.ns(), parts_.catalog.namespaces());
    if (!ns) continue;
    Queue* queue = parts_.catalog.find(*ns, each.queue());
    if (queue != nullptr && queue->is_remote()) continue;  // The peer will follow it.
    const ClientId client = find_or_add({peer, each.client()});
    const Consume command = read_consume(each.consume(), each.queue());
    set_scope_prefetch(client, each.consume());
    if (queue == nullptr || queue->is_durable() || queue->spec().exclusive || validate(command) ||
        parts_.workers.add_consumer(client, *queue, command)) {
      parts_.memory.events.push_back(
          {client,
           ConsumerEnded{.tag = command.tag, .queue = each.queue(), .lost = true, .ns = *ns}});
    }
  }
}

bool RemoteClients::may_use(ClientId client, const Queue* queue) const {
  return !refuses_commands_ && origins_.contains(client) && queue != nullptr &&
         !queue->is_durable() && !queue->is_remote();
}

void RemoteClients::detach(BrokerId peer) {
  paused_peers_.erase(peer);
  for (auto next = ids_.lower_bound({peer, 0}); next != ids_.end() && next->first.first == peer;
       next = ids_.erase(next)) {
    origins_.erase(next->second);
    parts_.workers.stop_deliveries(next->second, std::nullopt);
    detached_[peer].push_back(next->second);
  }
}

void RemoteClients::release_detached(BrokerId peer, bool orderly) {
  const auto entry = detached_.extract(peer);
  if (entry.empty()) return;
  for (const ClientId client : entry.mapped()) end(client, orderly);
}

// At once, so that its consumers make way for their successors. The Leave follows any commands of
// its that still wait.
void RemoteClients::end(ClientId client, bool orderly) {
  begun_replies_.erase(begun_replies_.lower_bound({client, 0}),
                       begun_replies_.lower_bound({client + 1, 0}));
  const Leave leave{orderly, {.in_memory = UINT64_MAX}};
  parts_.settler.close(parts_.memory, client, std::nullopt, orderly, leave.last_sent);
  parts_.tasks.add({client, 0, leave});
}

void RemoteClients::set_paused(BrokerId peer, bool is_paused) {
  if (is_paused) {
    paused_peers_.insert(peer);
  } else {
    paused_peers_.erase(peer);
  }
  for (auto next = ids_.lower_bound({peer, 0}); next != ids_.end() && next->first.first == peer;
       ++next) {
    parts_.workers.set_paused(next->second, is_paused, parts_.memory.now);
  }
}

void RemoteClients::stop_deliveries() {
  for (const auto& [client, origin] : origins_)
    parts_.workers.stop_deliveries(client, std::nullopt);
}

bool RemoteClients::hold_jobs() const {
  return std::ranges::any_of(origins_, [this](const auto& each) {
    const Worker* worker = parts_.workers.find(each.first);
    return worker != nullptr && !worker->held.empty();
  });
}

void RemoteClients::send_events(Events& events) {
  if (last_id_ == kFirstRemoteClient) return;
  std::erase_if(events, [this](const Event& event) {
    if (!is_remote_client(event.client)) return false;
    if (const auto origin = origins_.find(event.client); origin != origins_.end()) {
      send(origin->second, event);
    }
    return true;
  });
}

void RemoteClients::send(const Origin& origin, const Event& event) {
  const auto& [peer, client] = origin;
  if (const auto* answer = std::get_if<Answer>(&event.body)) {
    peer::Reply& reply = parts_.links.reply(peer, answer->command_id);
    if (auto begun = begun_replies_.extract({event.client, answer->command_id}))
      reply.Swap(&begun.mapped());
    write_answer(*answer, reply);
  } else if (const auto* job = std::get_if<JobDelivery>(&event.body)) {
    peer::Item& item = parts_.links.send(peer, client);
    write_namespace(parts_.catalog.in(job->ns).ns, item);
    item.set_queue(job->queue);
    peer::Delivery& out = *item.mutable_delivery();
    out.set_id(job->delivery);
    out.set_tag(job->tag);
    write_message(job->message, *out.mutable_message());
    out.mutable_message()->set_attempts(job->attempt);
    out.set_remaining(job->remaining);
    out.set_lasting_id(job->lasting_id);
    const Worker* worker = parts_.workers.find(event.client);
    out.set_wants_written(worker != nullptr && parts_.workers.is_window_filling(*worker));
  } else if (const auto* ended = std::get_if<ConsumerEnded>(&event.body)) {
    peer::Item& item = parts_.links.send(peer, client);
    write_namespace(parts_.catalog.in(ended->ns).ns, item);
    item.set_queue(ended->queue);
    item.mutable_ended()->set_tag(ended->tag);
    item.mutable_ended()->set_denied(ended->denied);
    item.mutable_ended()->set_lost(ended->lost);
  }
}

}  // namespace holler::engine
