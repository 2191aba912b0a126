#include "broker/server/storage/broadcast_events.h"

#include "broker/server/connections/client_table.h"

namespace holler::server {

void BroadcastEvents::receive(core::ClientId publisher, const engine::LiveMessage& live) {
  deliver(live.ns, publisher, live.message);
  // Other brokers read a message that has history from the shared store.
  if (live.message.seq == 0) cluster_.forward_stored(publisher, live);
}

void BroadcastEvents::receive(core::ClientId /*none*/, const engine::FeedMessages& feed) {
  if (feed.gap) clients_.report_remote_gap();
  for (const auto& [kept, publisher, ns] : *feed.entries) {
    deliver(ns, publisher.value_or(pubsub::kRemotePublisher), kept);
  }
}

void BroadcastEvents::deliver(core::NamespaceIndex ns, core::ClientId publisher,
                              const store::KeptMessage& kept) {
  const core::Message message = kept.message();
  const bool is_local = publisher != pubsub::kRemotePublisher;
  shard_.stats.stored_bytes_delivered.add(sizeof(engine::Event) + kept.content.size());
  // Whether the publisher was recently paused is not known here. Assuming so is harmless, because
  // only a subscriber that has really paused it can be held to delay others.
  const core::Batch batch{.publisher = publisher,
                          .publisher_was_paused = is_local,
                          .topic = kept.content.topic,
                          .messages = {&message, 1},
                          .payload_bytes = message.payload.size(),
                          .on_every_shard = true,
                          .ns = ns,
                          .shared_id = shared_id_};
  if (!is_local) {
    router_.deliver_remote(ns, batch.topic, [&] { return batch; });
    return;
  }
  router_.deliver(batch);
  // Storage's answer does not show that the other shards, or the subscribers, have kept up.
  if (memory_.is_another_shard_behind() ||
      (memory_.is_backlog_full() && router_.count_receivers(ns, batch.topic) > 0)) {
    throttle_.pause(publisher);
  }
}

}  // namespace holler::server
