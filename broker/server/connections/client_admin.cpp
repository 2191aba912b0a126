#include "broker/server/connections/client_admin.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "broker/auth/rights.h"
#include "broker/core/topic/topic.h"
#include "broker/server/connections/client_table.h"
#include "broker/server/connections/listing.h"
#include "broker/server/storage/admin_acts.h"

namespace holler::server {
namespace {

core::Refusal check_filter(std::string_view filter) {
  return filter.empty() ? std::nullopt : core::check_pattern(filter);
}

core::Refusal check_asked(const ClusterSurvey::Result& result) {
  if (!result.replies.empty() || !result.unanswered.empty()) return std::nullopt;
  return core::Error{core::ErrorCode::kNotFound,
                     "no broker has that id; each start gives it a new one"};
}

core::Refusal outcome_of_kick(const ClusterSurvey::Result& result) {
  if (auto refusal = check_asked(result)) return refusal;
  if (!result.unanswered.empty()) {
    return core::Error{core::ErrorCode::kTimeout,
                       "that broker has not answered; it may still close the connection"};
  }
  if (result.replies.front().has_kicked) return std::nullopt;
  return core::Error{core::ErrorCode::kNotFound, "no connection has that id"};
}

// The rows point into `replies`.
session::TopicListing add_up_topics(const std::vector<cluster::SurveyReply>& replies) {
  std::map<std::string_view, std::size_t> sums;
  std::optional<std::string_view> last_complete;  // Beyond it, some broker has left patterns out.
  session::TopicListing listing;
  for (const cluster::SurveyReply& reply : replies) {
    for (const auto& [pattern, subscribers] : reply.topics) sums[pattern] += subscribers;
    if (reply.omitted == 0 || reply.topics.empty()) continue;
    const std::string_view last = reply.topics.back().first;
    last_complete = std::min(last, last_complete.value_or(last));
    listing.omitted = std::max(listing.omitted, reply.omitted);
  }
  for (const auto& [pattern, subscribers] : sums) {
    if (listing.rows.size() == core::kMaxListing || pattern > last_complete.value_or(pattern))
      break;
    listing.rows.push_back({pattern, subscribers});
  }
  listing.omitted = std::max(listing.omitted, sums.size() - listing.rows.size());
  return listing;
}

}  // namespace

session::TopicListing ClientAdmin::list_topics(std::string_view filter) {
  if (auto refusal = check_filter(filter)) return {std::move(refusal)};
  if (auto refusal = auth::require_login(client_.account())) return {std::move(refusal)};
  if (auto refusal = services_.memory.check_room_for_listing()) return {std::move(refusal)};
  const core::TopicMap& topics = client_.routes().topics;
  client_.spend(topics.pattern_count() * core::kKiB);
  session::TopicListing listing{.rows = client_.routes().list_patterns(filter)};
  if (const core::Rights& rights = client_.account()->rights; !rights.may_monitor()) {
    std::erase_if(listing.rows,
                  [&](const auto& row) { return !rights.may_subscribe(row.pattern); });
  }
  listing.omitted = sort_and_truncate(listing.rows, &core::TopicMap::Row::pattern);
  return listing;
}

session::Statistics ClientAdmin::statistics() {
  if (auto refusal = auth::permit_monitor(client_.account(), "read statistics")) {
    return {std::move(refusal)};
  }
  services_.memory.refresh();
  if (!client_.sees_whole_broker()) return services_.broker.statistics(&client_.routes().shared);
  return services_.broker.statistics();
}

std::vector<session::NamespaceStatistics> ClientAdmin::statistics_by_namespace() {
  std::vector<session::NamespaceStatistics> all;
  if (!client_.sees_whole_broker() || !client_.account()->rights.may_monitor()) return all;
  for (const core::Namespace* each : services_.broker.namespaces->all()) {
    all.push_back({each, services_.broker.statistics(each).figures});
  }
  return all;
}

session::StatisticsHistory ClientAdmin::statistics_history() {
  if (auto refusal = auth::permit_monitor(client_.account(), "read statistics")) {
    return {std::move(refusal)};
  }
  if (!client_.sees_whole_broker()) return {};
  return {.samples = services_.broker.statistics_history.list()};
}

session::BrokerListing ClientAdmin::list_brokers() {
  if (auto refusal = auth::permit_monitor(client_.account(), "read statistics")) {
    return {std::move(refusal)};
  }
  services_.memory.refresh();
  session::BrokerListing listing{.rows = services_.survey.list_brokers()};
  if (client_.sees_whole_broker()) return listing;
  // The brokers report no figures for each namespace, so only this one's are known.
  for (session::BrokerStatus& each : listing.rows) each.figures.clear();
  for (const auto& [name, value] : statistics().figures) {
    listing.rows.front().figures.emplace_back(name, value);
  }
  return listing;
}

cluster::SurveyQuestion ClientAdmin::about(const core::Namespace& where,
                                           cluster::SurveyQuestion question) const {
  question.namespace_name = where.name;
  question.includes_unplaced = where.index == core::kRootNamespace &&
                               client_.account()->belongs_to_all(*services_.broker.namespaces);
  return question;
}

void ClientAdmin::ask(const core::Namespace& where, session::BrokerChoice brokers,
                      cluster::SurveyQuestion question,
                      std::function<void(core::Refusal, ClusterSurvey::Result)> done) {
  services_.survey.ask(brokers, about(where, std::move(question)),
                       [&clients = services_.clients, id = client_.id(),
                        done = std::move(done)](ClusterSurvey::Result result) {
                         core::Refusal refusal = check_asked(result);
                         if (clients.find_open(id) != nullptr)
                           done(std::move(refusal), std::move(result));
                       });
}

void ClientAdmin::list_topics(session::BrokerChoice brokers, std::string_view filter,
                              std::function<void(const session::TopicListing&)> done) {
  if (brokers == session::kThisBroker) {
    done(list_topics(filter));
    return;
  }
  // Only for monitors, because the replies push older messages out of the cluster's stream.
  core::Refusal refusal = check_filter(filter);
  if (!refusal) refusal = auth::permit_monitor(client_.account(), "list other brokers' topics");
  if (!refusal) refusal = services_.memory.check_room_for_listing();
  if (refusal) {
    done({std::move(refusal)});
    return;
  }
  client_.spend(client_.routes().topics.pattern_count() * core::kKiB);
  ask(client_.routes().shared, brokers,
      {.kind = cluster::SurveyQuestion::Kind::kListTopics, .filter = std::string(filter)},
      [done = std::move(done)](core::Refusal unknown, ClusterSurvey::Result result) {
        session::TopicListing listing = add_up_topics(result.replies);
        listing.refusal = std::move(unknown);
        listing.unanswered = std::move(result.unanswered);
        done(listing);
      });
}

void ClientAdmin::list_connections(session::BrokerChoice brokers,
                                   std::function<void(const session::ConnectionListing&)> done) {
  list_connections_in(client_.routes().shared, brokers, std::move(done));
}

void ClientAdmin::list_connections_in(const core::Namespace& where, session::BrokerChoice brokers,
                                      std::function<void(const session::ConnectionListing&)> done) {
  core::Refusal refusal = auth::permit_monitor(client_.account(), "list connections");
  if (!refusal) refusal = auth::permit_namespace(client_.account(), where);
  if (refusal) {
    done({std::move(refusal)});
    return;
  }
  ask(where, brokers, {.kind = cluster::SurveyQuestion::Kind::kListConnections},
      [done = std::move(done)](core::Refusal unknown, ClusterSurvey::Result result) {
        session::ConnectionListing listing{.refusal = std::move(unknown),
                                           .unanswered = std::move(result.unanswered)};
        for (cluster::SurveyReply& reply : result.replies) {
          std::ranges::move(reply.connections, std::back_inserter(listing.rows));
          listing.omitted += reply.omitted;
        }
        listing.omitted += sort_and_truncate(listing.rows, connection_order);
        done(listing);
      });
}

void ClientAdmin::list_traffic(session::BrokerChoice brokers,
                               std::function<void(const session::TrafficListing&)> done) {
  if (auto refusal = auth::permit_monitor(client_.account(), "read statistics")) {
    done({std::move(refusal)});
    return;
  }
  ask(client_.routes().shared, brokers, {.kind = cluster::SurveyQuestion::Kind::kListTraffic},
      [done = std::move(done)](core::Refusal unknown, ClusterSurvey::Result result) {
        std::vector<session::TopicTraffic> rows;
        for (cluster::SurveyReply& reply : result.replies)
          std::ranges::move(reply.traffic, std::back_inserter(rows));
        done({std::move(unknown), pubsub::busiest_of(rows), std::move(result.unanswered)});
      });
}

void ClientAdmin::kick(session::BrokerChoice broker, core::ClientId target,
                       std::function<void(const core::Refusal&)> done) {
  kick_in(client_.routes().shared, broker, target, std::move(done));
}

void ClientAdmin::kick_in(const core::Namespace& where, session::BrokerChoice broker,
                          core::ClientId target, std::function<void(const core::Refusal&)> done) {
  core::Refusal refusal = auth::permit_admin(client_.account(), "disconnect others");
  if (!refusal) refusal = auth::permit_namespace(client_.account(), where);
  if (!refusal && broker == session::kAllBrokers) {
    refusal = {core::ErrorCode::kSyntax, "each broker numbers its own connections, so name one"};
  }
  if (refusal) {
    done(refusal);
    return;
  }
  // It is logged even if the admin has gone by then, as when it closes its own connection.
  const std::string act =
      fmt::format("{} asked to close the connection {}{}", client_.actor(&where), target,
                  broker ? fmt::format(" of the broker {}", *broker) : "");
  services_.survey.ask(
      broker, about(where, {.kind = cluster::SurveyQuestion::Kind::kKick, .connection = target}),
      [&services = services_, id = client_.id(), act,
       done = std::move(done)](const ClusterSurvey::Result& result) {
        const core::Refusal outcome = outcome_of_kick(result);
        services.shard.settings.inform(with_outcome(act, outcome));
        if (services.clients.find_open(id) != nullptr) done(outcome);
      });
}

core::Refusal ClientAdmin::ensure_namespace(std::string_view name) {
  if (auto refusal = auth::require_login(client_.account())) return refusal;
  if (auto refusal = core::check_namespace_name(name)) return refusal;
  core::Namespace* found = nullptr;
  return services_.namespace_admission.find(*client_.account(), name, found);
}

session::ActLog ClientAdmin::act_log(const core::Namespace* where) {
  return [&settings = services_.shard.settings, actor = client_.actor(where)](
             std::string_view act) { settings.inform(fmt::format("{} {}", actor, act)); };
}

void ClientAdmin::find_requester(std::string_view topic, std::function<void(bool)> done) {
  if (services_.router.setup().brokers.should_forward(topic)) {
    done(true);
    return;
  }
  services_.clients.all_shards().gather<core::ClientId>(
      [ns = client_.ns(), topic = std::string(topic)](ClientTable& clients) {
        std::vector<core::ClientId> found;
        Client* client = clients.find_open(pubsub::Requests::requester_of(topic));
        if (client != nullptr && client->router().requests().is_open(ns, topic))
          found.push_back(client->id());
        return found;
      },
      [&clients = services_.clients, id = client_.id(),
       done = std::move(done)](const std::vector<core::ClientId>& found) {
        if (clients.find_open(id) != nullptr) done(!found.empty());
      });
}

}  // namespace holler::server
