#include "broker/pubsub/requests.h"

#include <event2/util.h>
#include <fmt/format.h>
#include <charconv>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/pubsub/endpoint.h"

namespace holler::pubsub {

std::string Requests::open(Endpoint& requester, std::uint64_t request,
                           std::optional<core::Duration> timeout) {
  const core::ClientId client = requester.id();
  std::uint64_t secret = 0;
  evutil_secure_rng_get_bytes(&secret, sizeof(secret));
  const std::string unsigned_topic =
      fmt::format("{}{:x}.{:x}.{:016x}", core::kReplyPrefix, client, request, secret);
  const auto kind = timeout ? RemoteReplies::Kind::kRequest : RemoteReplies::Kind::kInbox;

  cancel(client, request);
  OpenRequest& entry = requests_[{client, request}];
  entry.requester = &requester;
  entry.topic = signer_.sign(unsigned_topic, kind) + brokers_.reply_suffix();
  if (timeout) {
    const auto expire = [this, client, request, after = *timeout] {
      fail(client, request,
           {core::ErrorCode::kTimeout, "no reply came within " + core::format_duration(after)});
    };
    entry.timer.emplace(loop_, expire).start(*timeout);
  }
  return entry.topic;
}

void Requests::fail(core::ClientId client, std::uint64_t request, const core::Error& error) {
  const auto entry = requests_.extract({client, request});
  if (!entry.empty()) entry.mapped().requester->sinks().replies->on_request_failed(request, error);
}

void Requests::cancel_all(core::ClientId client) {
  requests_.erase(requests_.lower_bound({client, 0}), requests_.upper_bound({client, UINT64_MAX}));
}

// What is not a number becomes 0, and no client has that id.
Requests::Key Requests::parse_reply_topic(std::string_view topic) {
  Key key;
  core::take_until(topic, '.');
  for (std::uint64_t* number : {&key.first, &key.second}) {
    const std::string_view word = core::take_until(topic, '.');
    std::from_chars(word.data(), word.data() + word.size(), *number, 16);
  }
  return key;
}

Subscriber& Requests::receiver_of(std::string_view topic) {
  Subscriber* other_shard = shards_.shard_for(parse_reply_topic(topic).first);
  if (other_shard != nullptr) return *other_shard;
  return *this;
}

bool Requests::is_open(core::NamespaceIndex ns, std::string_view topic) const {
  const auto found = requests_.find(parse_reply_topic(topic));
  return found != requests_.end() && found->second.topic == topic &&
         found->second.requester->ns() == ns;
}

void Requests::deliver(core::Delivery& delivery, core::Tag /*tag*/) {
  const core::Batch& batch = delivery.batch();
  const Key key = parse_reply_topic(batch.topic);
  const auto found = requests_.find(key);
  if (found == requests_.end() || found->second.topic != batch.topic) return;
  Endpoint& requester = *found->second.requester;
  if (requester.ns() != batch.ns) return;
  const bool is_inbox = !found->second.timer;
  if (!is_inbox) requests_.erase(found);
  requester.deliver_replies(key.second, is_inbox ? batch.messages : batch.messages.first(1),
                            batch.publisher);
}

std::size_t Requests::memory_used() const {
  // With its topic, its callback and libevent's event.
  constexpr std::size_t kBytesPerRequest = 400;
  return requests_.size() * kBytesPerRequest;
}

}  // namespace holler::pubsub
