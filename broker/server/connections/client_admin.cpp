#include "broker/server/connections/client_admin.h"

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

namespace holler::server {
namespace {

core::Refusal check_filter(std::string_view filter) {
  return filter.empty() ? std::nullopt : core::check_pattern(filter);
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
  const core::TopicMap& topics = services_.router.topics();
  client_.spend(topics.pattern_count() * core::kKiB);
  session::TopicListing listing{.rows = topics.list(filter)};
  if (const core::Rights& rights = client_.account()->rights; !rights.admin) {
    std::erase_if(listing.rows,
                  [&](const auto& row) { return !rights.may_subscribe(row.pattern); });
  }
  listing.omitted = sort_and_truncate(listing.rows, &core::TopicMap::Row::pattern);
  return listing;
}

session::Statistics ClientAdmin::statistics() {
  if (auto refusal = auth::permit_admin(client_.account(), "read statistics")) {
    return {std::move(refusal)};
  }
  services_.memory.refresh();
  return services_.broker.statistics();
}

session::StatisticsHistory ClientAdmin::statistics_history() {
  if (auto refusal = auth::permit_admin(client_.account(), "read statistics")) {
    return {std::move(refusal)};
  }
  return {.samples = services_.broker.statistics_history.list()};
}

session::BrokerListing ClientAdmin::list_brokers() {
  if (auto refusal = auth::permit_admin(client_.account(), "read statistics")) {
    return {std::move(refusal)};
  }
  services_.memory.refresh();
  return {.rows = services_.survey.list_brokers()};
}

void ClientAdmin::ask(session::BrokerChoice brokers, cluster::SurveyQuestion question,
                      std::function<void(core::Refusal, ClusterSurvey::Result)> done) {
  services_.survey.ask(brokers, std::move(question),
                       [&clients = services_.clients, id = client_.id(),
                        done = std::move(done)](ClusterSurvey::Result result) {
                         if (clients.find_open(id) == nullptr) return;
                         core::Refusal refusal;
                         if (result.replies.empty() && result.unanswered.empty()) {
                           refusal = {core::ErrorCode::kNotFound,
                                      "no broker has that id; each start gives it a new one"};
                         }
                         done(std::move(refusal), std::move(result));
                       });
}

void ClientAdmin::list_topics(session::BrokerChoice brokers, std::string_view filter,
                              std::function<void(const session::TopicListing&)> done) {
  if (brokers == session::kThisBroker) {
    done(list_topics(filter));
    return;
  }
  // Only for admins, because the replies push older messages out of the cluster's stream.
  core::Refusal refusal = check_filter(filter);
  if (!refusal) refusal = auth::permit_admin(client_.account(), "list other brokers' topics");
  if (!refusal) refusal = services_.memory.check_room_for_listing();
  if (refusal) {
    done({std::move(refusal)});
    return;
  }
  client_.spend(services_.router.topics().pattern_count() * core::kKiB);
  ask(brokers, {.kind = cluster::SurveyQuestion::Kind::kListTopics, .filter = std::string(filter)},
      [done = std::move(done)](core::Refusal unknown, ClusterSurvey::Result result) {
        session::TopicListing listing = add_up_topics(result.replies);
        listing.refusal = std::move(unknown);
        listing.unanswered = std::move(result.unanswered);
        done(listing);
      });
}

void ClientAdmin::list_connections(session::BrokerChoice brokers,
                                   std::function<void(const session::ConnectionListing&)> done) {
  if (auto refusal = auth::permit_admin(client_.account(), "list connections")) {
    done({std::move(refusal)});
    return;
  }
  ask(brokers, {.kind = cluster::SurveyQuestion::Kind::kListConnections},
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
  if (auto refusal = auth::permit_admin(client_.account(), "read statistics")) {
    done({std::move(refusal)});
    return;
  }
  ask(brokers, {.kind = cluster::SurveyQuestion::Kind::kListTraffic},
      [done = std::move(done)](core::Refusal unknown, ClusterSurvey::Result result) {
        std::vector<session::TopicTraffic> rows;
        for (cluster::SurveyReply& reply : result.replies)
          std::ranges::move(reply.traffic, std::back_inserter(rows));
        done({std::move(unknown), pubsub::busiest_of(rows), std::move(result.unanswered)});
      });
}

void ClientAdmin::kick(session::BrokerChoice broker, core::ClientId target,
                       std::function<void(const core::Refusal&)> done) {
  core::Refusal refusal = auth::permit_admin(client_.account(), "disconnect others");
  if (!refusal && broker == session::kAllBrokers) {
    refusal = {core::ErrorCode::kSyntax, "each broker numbers its own connections, so name one"};
  }
  if (refusal) {
    done(refusal);
    return;
  }
  ask(broker, {.kind = cluster::SurveyQuestion::Kind::kKick, .connection = target},
      [done = std::move(done)](core::Refusal outcome, const ClusterSurvey::Result& result) {
        if (!result.unanswered.empty()) {
          outcome = {core::ErrorCode::kTimeout,
                     "that broker has not answered; it may still close the connection"};
        } else if (!outcome && !result.replies.front().has_kicked) {
          outcome = {core::ErrorCode::kNotFound, "no connection has that id"};
        }
        done(outcome);
      });
}

}  // namespace holler::server
