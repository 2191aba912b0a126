#include "broker/server/requests.h"

#include <event2/util.h>
#include <fmt/format.h>

#include <charconv>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/server/broker.h"
#include "broker/server/client.h"
#include "broker/server/shard.h"

namespace holler::server {

std::string Requests::add(core::ClientId client, std::uint64_t request, RemoteReplies::Kind kind) {
  std::uint64_t secret = 0;
  evutil_secure_rng_get_bytes(&secret, sizeof(secret));
  std::string topic = shard_.broker().remote_replies().sign(
      fmt::format("{}{:x}.{:x}.{:016x}", core::kReplyPrefix, client, request, secret), kind);
  if (shard_.cluster() != nullptr) topic += shard_.cluster()->reply_suffix();
  cancel(client, request);
  return waiting_[{client, request}].topic = std::move(topic);
}

std::string Requests::open_inbox(core::ClientId client, std::uint64_t request) {
  return add(client, request, RemoteReplies::Kind::kInbox);
}

std::string Requests::open(core::ClientId client, std::uint64_t request, core::Duration timeout) {
  std::string topic = add(client, request, RemoteReplies::Kind::kRequest);
  const auto expire = [this, client, request, timeout] {
    fail(client, request,
         {core::ErrorCode::kTimeout, "no reply came within " + core::format_duration(timeout)});
  };
  waiting_.at({client, request}).timer.emplace(shard_.loop(), expire).start(timeout);
  return topic;
}

void Requests::fail(core::ClientId client, std::uint64_t request, const core::Error& error) {
  if (waiting_.erase({client, request}) > 0)
    shard_.find(client)->sinks_.replies->on_request_failed(request, error);
}

void Requests::cancel_all(core::ClientId client) {
  waiting_.erase(waiting_.lower_bound({client, 0}), waiting_.upper_bound({client, UINT64_MAX}));
}

// What is not a number becomes 0, and no client has that id.
Requests::Key Requests::parse(std::string_view topic) {
  Key key;
  core::take_until(topic, '.');
  for (std::uint64_t* number : {&key.first, &key.second}) {
    const std::string_view word = core::take_until(topic, '.');
    std::from_chars(word.data(), word.data() + word.size(), *number, 16);
  }
  return key;
}

core::Subscriber* Requests::route_for(std::string_view topic) {
  const std::size_t owner = shard_of(parse(topic).first);
  return owner == shard_.index() ? this : shard_.channel().peer(owner);
}

void Requests::deliver(core::Delivery& delivery, core::Tag /*tag*/) {
  const core::Batch& batch = delivery.batch();
  const Key key = parse(batch.topic);
  const auto found = waiting_.find(key);
  if (found == waiting_.end() || found->second.topic != batch.topic) return;
  Client& client = *shard_.find(key.first);
  if (found->second.timer) {
    waiting_.erase(found);
    client.deliver_reply(key.second, batch.messages.first(1), batch.publisher);
  } else {
    client.deliver_reply(key.second, batch.messages, batch.publisher);
  }
}

std::size_t Requests::memory_used() const {
  constexpr std::size_t kBytesEach = 400;  // With its topic, its callback and libevent's event.
  return waiting_.size() * kBytesEach;
}

}  // namespace holler::server
