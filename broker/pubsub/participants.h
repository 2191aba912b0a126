#pragma once

#include <cstddef>

#include "broker/auth/user_table.h"
#include "broker/core/message/delivery.h"
#include "broker/core/topic/topic_map.h"
#include "broker/session/storage.h"

namespace holler::pubsub {

class Endpoint;

// The publisher of all that comes from other brokers. No client has this id.
constexpr core::ClientId kRemotePublisher = UINT64_MAX << 8U;

// What the router needs to know of whoever publishes.
class Publisher {
 public:
  // What a batch has cost, for flow control.
  struct Cost {
    std::size_t bytes = 0;  // Its size on the wire.
    std::size_t work = 0;   // As session::FlowControl counts it.
    bool has_receivers = false;
  };

  core::ClientId id() const { return id_; }
  core::NamespaceIndex ns() const { return ns_; }
  // Null if it has no rights at all.
  virtual const auth::Account* account() const = 0;
  // Takes its messages to topics that have queues or history.
  virtual session::Storage& storage() = 0;
  virtual void on_published(const Cost& /*cost*/) {}

  // It was recently paused for a subscriber, so more of its messages are probably waiting.
  bool was_paused() const { return was_paused_; }
  void set_was_paused(bool was_paused) { was_paused_ = was_paused; }

 protected:
  explicit Publisher(core::ClientId id) : id_(id) {}
  ~Publisher() = default;

  void set_ns(core::NamespaceIndex ns) { ns_ = ns; }

 private:
  const core::ClientId id_;
  core::NamespaceIndex ns_ = core::kRootNamespace;
  bool was_paused_ = false;
};

// What the router delivers to: a client, or all the clients of another shard.
class Subscriber : public core::Subscriber {
 public:
  // Asked before each batch from another broker, whose publisher cannot be made to wait.
  virtual bool accepts_remote() { return true; }
  // Null if it stands for another shard.
  virtual Endpoint* as_endpoint() { return nullptr; }
};

}  // namespace holler::pubsub
