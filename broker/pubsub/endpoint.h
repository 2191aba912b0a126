#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "broker/core/access.h"
#include "broker/core/error.h"
#include "broker/core/message/delivery.h"
#include "broker/pubsub/participants.h"
#include "broker/pubsub/room.h"
#include "broker/pubsub/router.h"
#include "broker/session/sinks.h"
#include "broker/session/topics.h"

namespace holler::pubsub {

// A participant that publishes, subscribes and makes requests, within its rights and limits. It
// needs no connection: a subclass supplies its account, its storage and its sinks, and may add flow
// control through the hooks. It runs on its router's thread, and must leave() before it is
// destroyed.
// NOLINTNEXTLINE(misc-multiple-inheritance): as members, its roles would need pointers back to it.
class Endpoint : public Subscriber, public session::Topics, public Publisher {
 public:
  bool has_subscribers(std::string_view topic) final {
    return router().has_subscribers(ns(), topic, nullptr);
  }
  bool has_history(std::string_view topic) final {
    return routes().stored_topics.match(topic).has_history;
  }
  core::Refusal subscribe(std::string_view pattern, core::Tag tag) final;
  core::Refusal unsubscribe(std::string_view pattern, core::Tag tag) final;
  std::string_view interned_pattern(std::string_view pattern) const final {
    return routes().topics.interned_pattern(pattern);
  }
  void make_lossy() final;
  core::Refusal request(std::uint64_t request, std::string_view topic, core::Message message,
                        core::Duration timeout) final;
  std::string open_inbox(std::uint64_t request) final {
    return router().requests().open(*this, request, std::nullopt);
  }
  void close_inbox(std::uint64_t request) final { router().requests().cancel(id(), request); }
  void cancel_requests() final { router().requests().cancel_all(id()); }

  Router& router() const { return static_cast<Router&>(batch()); }
  NamespaceRoutes& routes() const { return router().routes(ns()); }
  Endpoint* as_endpoint() final { return this; }
  virtual bool has_room_for_presence() const { return true; }
  // What it calls itself, which anyone can choose.
  virtual std::string_view own_name() const { return {}; }
  virtual session::Sinks sinks() = 0;
  void deliver(core::Delivery& delivery, core::Tag tag) override;
  virtual void deliver_replies(std::uint64_t request, std::span<const core::Message> replies,
                               core::ClientId publisher);
  // For a message from history.
  void deliver_replayed(std::string_view topic, const core::Message& message, core::Tag tag,
                        core::Time stored_at = {});
  void deliver_job(const engine::JobDelivery& job);

  bool is_denied(std::string_view topic) const {
    return account() != nullptr && account()->rights.denies(topic);
  }
  // How many of its untagged subscriptions match.
  std::size_t count_matching(std::string_view topic) const {
    return routes().topics.count_matching(*this, topic);
  }
  // The subscriptions that count toward its account's limit.
  std::size_t limited_subscriptions() const {
    return count_limited_subscriptions(routes().topics, *this);
  }
  // Ends the subscriptions that its account or its nick no longer allows, and tells its sink.
  void revoke_forbidden_subscriptions();
  // Takes it to another namespace. Its subscriptions and requests end, and its sink is told of all
  // but that to the room, which a session joins again by itself.
  void move_to(core::NamespaceIndex wanted);
  // Ends all its subscriptions and requests.
  void leave();

 protected:
  Endpoint(Router& router, core::ClientId id) : Topics(router), Publisher(id) {}

  bool is_lossy() const { return is_lossy_; }
  // Nobody gets their own messages to the first room back, and a person not those to any room.
  bool is_echo(const core::Batch& batch) const {
    return batch.publisher == id() && (batch.topic == core::kRoom || is_person_in(batch.topic));
  }

  // `work` is as session::FlowControl counts it.
  virtual void spend_work(std::size_t /*work*/) {}
  virtual void on_subscribed() {}
  virtual void on_unsubscribing(std::string_view /*pattern*/, core::Tag /*tag*/) {}
  // A sink has written this many bytes.
  virtual void on_delivered(std::size_t /*size*/) {}
  // Whether it can reply to a request while it waits for that reply.
  virtual bool can_answer_itself() const { return true; }

 private:
  session::PublishResult add_to_batch(std::string_view topic, const core::Message& message,
                                      engine::ScopeId blocking_scope) final {
    return router().publish(*this, topic, message, blocking_scope);
  }
  bool is_person_in(std::string_view topic) const;
  core::Refusal reserve_subscription() const;
  void revoke_subscriptions(const auto& must_end);
  core::Refusal permit_subscribe(std::string_view pattern) const;
  void count_delivery(std::size_t size, std::size_t messages, std::size_t payload_bytes);

  bool is_lossy_ = false;
};

}  // namespace holler::pubsub
