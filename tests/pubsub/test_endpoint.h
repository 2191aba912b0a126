#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "broker/auth/user_table.h"
#include "broker/pubsub/endpoint.h"

namespace holler::pubsub {

// An endpoint without a connection, which records what it receives.
// NOLINTNEXTLINE(misc-multiple-inheritance): JobSink is an interface, with one default.
class TestEndpoint : public Endpoint,
                     private session::MessageSink,
                     private session::ReplySink,
                     private session::JobSink {
 public:
  TestEndpoint(Router& router, core::ClientId id, const auth::Account& account)
      : Endpoint(router, id), account_(account) {}
  ~TestEndpoint() override { leave(); }

  const auth::Account* account() const final { return &account_; }
  session::Sinks sinks() final { return {this, this, this}; }

  std::vector<std::string> received;  // "TOPIC PAYLOAD", or "KIND DETAIL" for anything else.
  std::size_t batches = 0;
  std::string last_reply_topic;
  engine::DeliveryId last_job = 0;

 private:
  std::size_t record(std::string_view what, std::string_view detail) {
    return received.emplace_back(std::string(what) + " " + std::string(detail)).size();
  }

  std::size_t on_messages(core::Delivery& delivery, core::Tag /*tag*/) final {
    ++batches;
    std::size_t size = 0;
    for (const core::Message& message : delivery.batch().messages) {
      size += record(delivery.batch().topic, message.payload);
      last_reply_topic = message.reply;
    }
    return size;
  }
  void on_gap(const session::Gap& gap) final { record("gap", gap.pattern); }
  void on_revoked(std::string_view pattern, core::Tag /*tag*/) final { record("revoked", pattern); }
  std::size_t on_reply(std::uint64_t /*request*/, const core::Message& reply) final {
    return record("reply", reply.payload);
  }
  void on_request_failed(std::uint64_t /*request*/, const core::Error& error) final {
    record("failed", core::name(error.code));
  }
  std::size_t on_job(const engine::JobDelivery& job) final {
    last_job = job.delivery;
    return record("job", job.message.payload);
  }
  void on_consumer_ended(const engine::ConsumerEnded& ended) final { record("ended", ended.queue); }

  const auth::Account& account_;
};

}  // namespace holler::pubsub
