#include "broker/server/shards/shard_batch.h"

#include "broker/core/chat/names.h"

namespace holler::server {

static_assert(core::kMaxNameBytes <= UINT8_MAX, "Item::speaker_size must hold any name");

void ShardBatch::add_batch(const core::Batch& batch,
                           std::shared_ptr<const core::SharedPayload> last_payload) {
  const core::Message* const shared = last_payload ? &batch.messages.back() : nullptr;
  if (last_payload) add_weight(last_payload->bytes.size());
  const std::string_view speaker = batch.messages.front().speaker;
  items_.push_back({std::nullopt, batch.publisher_was_paused, batch.ns,
                    static_cast<std::uint16_t>(batch.topic.size()),
                    static_cast<std::uint8_t>(speaker.size()),
                    static_cast<std::uint32_t>(batch.messages.size()), batch.publisher,
                    std::move(last_payload)});
  bytes_.append(batch.topic);
  if (!speaker.empty()) bytes_.append(speaker);
  for (const core::Message& message : batch.messages) {
    const std::string_view payload = &message == shared ? std::string_view() : message.payload;
    messages_.push_back({static_cast<std::uint32_t>(payload.size()),
                         static_cast<std::uint16_t>(message.headers.size()),
                         static_cast<std::uint8_t>(message.reply.size()), message.known_plain});
    bytes_.append(payload);
    if (!message.headers.empty()) bytes_.append(message.headers);
    if (!message.reply.empty()) bytes_.append(message.reply);
  }
}

void ShardBatch::add_change(core::NamespaceIndex ns, std::string_view pattern,
                            pubsub::SubscriptionChange change) {
  items_.push_back({change, false, ns, static_cast<std::uint16_t>(pattern.size())});
  bytes_.append(pattern);
}

void ShardBatch::unpack(pubsub::Router& router, pubsub::Subscriber& sender,
                        std::vector<core::Message>& scratch) const {
  const char* next_byte = bytes_.data();
  const auto take = [&](std::size_t size) {
    return std::string_view(std::exchange(next_byte, next_byte + size), size);
  };
  auto sizes = messages_.begin();
  for (const Item& item : items_) {
    const std::string_view topic = take(item.topic_size);
    if (item.change) {
      router.apply(item.ns, sender, topic, *item.change);
      continue;
    }
    const std::string_view speaker = take(item.speaker_size);
    scratch.clear();
    std::size_t payload_bytes = 0;
    for (const auto end = sizes + item.message_count; sizes != end; ++sizes) {
      scratch.push_back({take(sizes->payload), take(sizes->headers), take(sizes->reply), nullptr,
                         sizes->known_plain, 0, speaker});
      payload_bytes += sizes->payload;
    }
    core::Batch batch{item.publisher, item.publisher_was_paused, topic, scratch, payload_bytes};
    batch.ns = item.ns;
    if (item.last_payload) {
      scratch.back().payload = item.last_payload->bytes;
      batch.payload_bytes += item.last_payload->bytes.size();
      batch.shared_id = item.last_payload->batch_id;
    }
    router.deliver(batch);
  }
  for (const Task& task : tasks_) task();
}

void ShardBatch::clear() {
  items_.clear();
  messages_.clear();
  bytes_.clear();
  weight_ = 0;
  tasks_.clear();
}

}  // namespace holler::server
