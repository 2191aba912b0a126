#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "broker/server/connections/client_services.h"
#include "broker/session/admin.h"

namespace holler::server {

// Runs one client's administrative requests, within its rights.
class ClientAdmin final : public session::Admin {
 public:
  ClientAdmin(Client& client, ClientServices& services) : client_(client), services_(services) {}

  session::TopicListing list_topics(std::string_view filter) override;
  session::Statistics statistics() override;
  void list_connections(std::function<void(const session::ConnectionListing&)> done) override;
  void kick(core::ClientId target,
            std::function<void(const core::Refusal&, bool found)> done) override;
  bool is_healthy() const override {
    return !services_.shard.is_stopping && services_.broker.storage.status().healthy;
  }
  bool is_draining() const override { return services_.broker.is_draining; }
  std::optional<bool> is_cluster_connected() const override {
    const auto& bridge = services_.broker.bridge;
    return bridge ? std::optional(bridge->is_connected()) : std::nullopt;
  }

 private:
  Client& client_;
  ClientServices& services_;
};

}  // namespace holler::server
