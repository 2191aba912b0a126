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
  std::vector<session::NamespaceStatistics> statistics_by_namespace() override;
  session::StatisticsHistory statistics_history() override;
  session::BrokerListing list_brokers() override;
  void list_topics(session::BrokerChoice brokers, std::string_view filter,
                   std::function<void(const session::TopicListing&)> done) override;
  void list_connections(session::BrokerChoice brokers,
                        std::function<void(const session::ConnectionListing&)> done) override;
  void list_traffic(session::BrokerChoice brokers,
                    std::function<void(const session::TrafficListing&)> done) override;
  void kick(session::BrokerChoice broker, core::ClientId target,
            std::function<void(const core::Refusal&)> done) override;
  void list_connections_in(const core::Namespace& where, session::BrokerChoice brokers,
                           std::function<void(const session::ConnectionListing&)> done) override;
  void kick_in(const core::Namespace& where, session::BrokerChoice broker, core::ClientId target,
               std::function<void(const core::Refusal&)> done) override;
  core::Refusal ensure_namespace(std::string_view name) override;
  session::ActLog act_log(const core::Namespace* where) override;
  void find_requester(std::string_view topic, std::function<void(bool)> done) override;
  bool is_healthy() const override { return services_.broker.engine_runner.status().healthy; }
  bool knows_queues() const override {
    const auto status = services_.broker.engine_runner.status();
    return status.has_read_catalog && status.knows_cluster;
  }
  bool is_draining() const override { return services_.broker.is_draining; }
  bool is_stopping() const override { return services_.broker.is_stopping; }
  std::optional<bool> is_cluster_connected() const override {
    const auto& bridge = services_.broker.bridge;
    return bridge ? std::optional(bridge->is_connected()) : std::nullopt;
  }

 private:
  cluster::SurveyQuestion about(const core::Namespace& where,
                                cluster::SurveyQuestion question) const;
  // Calls `done` unless the client has closed meanwhile, with a refusal if no broker has that id.
  void ask(const core::Namespace& where, session::BrokerChoice brokers,
           cluster::SurveyQuestion question,
           std::function<void(core::Refusal, ClusterSurvey::Result)> done);

  Client& client_;
  ClientServices& services_;
};

}  // namespace holler::server
