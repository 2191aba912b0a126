#include "broker/server/cluster/cluster_survey.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "broker/server/connections/client_table.h"
#include "broker/server/connections/listing.h"

namespace holler::server {
namespace {

using cluster::SurveyQuestion;
using cluster::SurveyReply;

constexpr core::Duration kSurveyTimeout{2000};
constexpr core::Duration kSurveyTick{100};
constexpr core::Duration kStatusInterval{500};
// Beyond this, the oldest are dropped: their senders have probably stopped waiting.
constexpr std::size_t kMaxWaitingQuestions = 32;
// A broker that stands alone has no id of its own.
constexpr std::uint64_t kOnlyBroker = 1;

// Each shard of another broker waits for at most one of each of these, so none need be dropped.
bool is_asked_in_turn(const SurveyQuestion& question) {
  return question.kind == SurveyQuestion::Kind::kRoundTrip ||
         question.kind == SurveyQuestion::Kind::kListSubscribers;
}

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

// The line port, or any other if that is off.
std::uint16_t naming_port(const session::BrokerInfo& info) {
  return info.port_of("lines").value_or(info.ports.empty() ? 0 : info.ports.begin()->second);
}

// A user that only watches has no place, but its namespace's admins must be able to close it.
bool concerns(const SurveyQuestion& question, Client& client) {
  const bool is_in_namespace = client.login_state().has_place ||
                               (client.account() != nullptr && !client.account()->name.empty());
  return is_in_namespace ? client.routes().shared.name == question.namespace_name
                         : question.includes_unplaced;
}

std::vector<session::ConnectionInfo> describe_clients(const SurveyQuestion& question,
                                                      ClientTable& clients) {
  std::vector<session::ConnectionInfo> rows;
  for (auto& [id, client] : clients) {
    if (client.is_open() && concerns(question, client)) rows.push_back(client.describe());
  }
  return rows;
}

// Returns the id if the client was there.
std::vector<core::ClientId> kick_client(const SurveyQuestion& question, ClientTable& clients) {
  Client* client = clients.find_open(question.connection);
  if (client == nullptr || !concerns(question, *client)) return {};
  client->cut_off({core::ErrorCode::kDenied, "an admin has closed this connection"});
  return {question.connection};
}

// In these rows, `user` is the name under which the client is shown.
std::vector<session::ConnectionInfo> describe_subscribers(const SurveyQuestion& question,
                                                          pubsub::Router& router) {
  std::vector<pubsub::Endpoint*> found =
      router.find_subscriptions(question.namespace_name, question.filter);
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  std::vector<session::ConnectionInfo> rows;
  rows.reserve(found.size());
  for (const pubsub::Endpoint* each : found) {
    rows.push_back({.id = each->id(),
                    .name = std::string(each->own_name()),
                    .user = router.presence().nicknames().name_of(*each)});
  }
  return rows;
}

std::vector<int> send_roster_changes(bool with_snapshot, pubsub::Router& router) {
  router.presence().settle();
  if (with_snapshot) router.presence().sync().send_snapshot();
  router.setup().brokers.send();
  return {};
}

}  // namespace

ClusterSurvey::ClusterSurvey(ShardContext& shard, const BrokerContext& broker, ClientTable& clients,
                             pubsub::Router& router, PerShard<pubsub::Router> all_routers)
    : shard_(shard),
      broker_(broker),
      clients_(clients),
      router_(router),
      all_routers_(std::move(all_routers)),
      own_id_(broker.bridge ? broker.bridge->broker_id() : kOnlyBroker),
      answer_timer_(shard.loop, [this] { answer_next(); }),
      deadline_timer_(shard.loop, [this] { finish_overdue(); }),
      status_timer_(shard.loop, [this] { report_status(); }) {
  if (shard.index == 0 && broker.bridge) status_timer_.start(core::Duration(0));
}

session::BrokerStatus ClusterSurvey::own_status() const {
  using State = session::BrokerStatus::State;
  session::BrokerStatus status{
      .id = own_id_,
      .name =
          cluster::as_printable_word(fmt::format("{}:{}", host_name(), naming_port(broker_.info))),
      .release = HOLLER_VERSION,
      .state = broker_.is_draining || shard_.is_stopping ? State::kDraining : State::kServing};
  const session::Statistics statistics = broker_.statistics();
  for (const auto& [name, value] : statistics.figures) status.figures.emplace_back(name, value);
  return status;
}

void ClusterSurvey::report_status() {
  broker_.bridge->set_status(own_status());
  status_timer_.start(kStatusInterval);
}

std::vector<session::BrokerStatus> ClusterSurvey::list_brokers() const {
  std::vector<session::BrokerStatus> all{own_status()};
  if (!broker_.bridge) return all;
  for (session::BrokerStatus& peer : broker_.bridge->peers().list()) {
    // While this broker is cut off itself, it hears none of them.
    if (!broker_.bridge->is_connected()) peer.state = session::BrokerStatus::State::kSilent;
    all.push_back(std::move(peer));
  }
  std::ranges::sort(all.begin() + 1, all.end(), {}, &session::BrokerStatus::name);
  return all;
}

void ClusterSurvey::ask(session::BrokerChoice brokers, SurveyQuestion question, Callback done) {
  question.id = make_client_id(shard_.index, ++question_count_);
  Pending& pending = pending_[question.id];
  pending = {.done = std::move(done), .deadline = Clock::now() + kSurveyTimeout};
  for (const session::BrokerStatus& each : list_brokers()) {
    if (brokers != session::kAllBrokers && brokers.value_or(own_id_) != each.id) continue;
    if (each.state == session::BrokerStatus::State::kSilent) {
      pending.result.unanswered.push_back(each.id);
    } else {
      pending.awaited.insert(each.id);
    }
  }
  const bool asks_itself = pending.awaited.contains(own_id_);
  if (pending.awaited.size() > (asks_itself ? 1U : 0U)) {
    question.brokers.assign(pending.awaited.begin(), pending.awaited.end());
    broker_.bridge->submit({cluster::write_question(question)});
    deadline_timer_.start_if_idle(kSurveyTick);
  }
  if (asks_itself) {
    question.wants_snapshot = false;  // Its own shards lose no update.
    answer(question, [this](SurveyReply reply) { add_reply(own_id_, std::move(reply)); });
  } else if (pending.awaited.empty()) {
    finish(question.id);
  }
}

void ClusterSurvey::ask_in_turn(SurveyQuestion question, std::function<void(const Result&)> done) {
  Turns& turns = turns_[question.kind];
  const auto [turn, is_new] = turns.waiting.try_emplace({question.namespace_name, question.filter});
  if (is_new) turns.order.push_back(turn->first);
  turn->second.question = std::move(question);
  turn->second.callbacks.push_back(std::move(done));
  if (!turns.is_under_way) ask_next(turns);
}

void ClusterSurvey::ask_next(Turns& turns) {
  turns.is_under_way = !turns.order.empty();
  if (!turns.is_under_way) return;
  Turn turn = std::move(turns.waiting.extract(turns.order.front()).mapped());
  turns.order.pop_front();
  if (turn.question.kind == SurveyQuestion::Kind::kRoundTrip) {
    send_roster_changes(/*with_snapshot=*/false, router_);
    // A broker that has only just started may not have heard from all who have entries.
    turn.question.wants_snapshot =
        !std::exchange(has_made_round_trip_, true) || router_.presence().sync().is_incomplete();
  }
  ask(session::kAllBrokers, std::move(turn.question),
      [this, &turns, callbacks = std::move(turn.callbacks)](const Result& result) {
        for (const auto& done : callbacks) done(result);
        ask_next(turns);
      });
}

void ClusterSurvey::receive(const cluster::Entry& entry) {
  const std::uint64_t sender = entry.header().sender;
  if (auto reply = cluster::read_reply(entry, own_id_)) add_reply(sender, std::move(*reply));
  std::optional<SurveyQuestion> question = cluster::read_question(entry);
  if (!question || shard_.index != 0 || std::ranges::count(question->brokers, own_id_) == 0) return;
  if (waiting_.size() >= kMaxWaitingQuestions) {
    const auto oldest = std::ranges::find_if(
        waiting_, [](const auto& each) { return !is_asked_in_turn(each.second); });
    if (oldest != waiting_.end()) waiting_.erase(oldest);
  }
  waiting_.emplace_back(sender, std::move(*question));
  answer_timer_.start_if_idle(core::Duration(0));
}

void ClusterSurvey::answer_next() {
  if (waiting_.empty() || std::exchange(is_answering_, true)) return;
  const auto [sender, question] = std::move(waiting_.front());
  waiting_.pop_front();
  answer(question, [this, to = sender](SurveyReply reply) {
    reply.to_broker = to;
    if (!broker_.bridge->is_over_share()) broker_.bridge->submit({cluster::write_reply(reply)});
    is_answering_ = false;
    answer_timer_.start_if_idle(core::Duration(0));
  });
}

void ClusterSurvey::answer(const SurveyQuestion& question, std::function<void(SurveyReply)> done) {
  const std::uint64_t id = question.id;
  if (question.kind == SurveyQuestion::Kind::kListTopics) {
    std::vector<core::TopicMap::Row> rows;
    if (const auto* routes = router_.find_routes(question.namespace_name)) {
      rows = routes->list_patterns(question.filter);
    }
    SurveyReply reply{.omitted = sort_and_truncate(rows, &core::TopicMap::Row::pattern),
                      .question = id};
    for (const auto& [pattern, subscribers] : rows) reply.topics.emplace_back(pattern, subscribers);
    done(std::move(reply));
  } else if (question.kind == SurveyQuestion::Kind::kListTraffic) {
    all_routers_.gather<session::TopicTraffic>(
        [name = question.namespace_name](pubsub::Router& router) {
          const pubsub::NamespaceRoutes* routes = router.find_routes(name);
          return routes == nullptr ? std::vector<session::TopicTraffic>()
                                   : router.traffic().list(routes->shared.index);
        },
        [id, done = std::move(done)](const std::vector<session::TopicTraffic>& rows) {
          done({.question = id, .traffic = pubsub::busiest_of(rows)});
        });
  } else if (question.kind == SurveyQuestion::Kind::kRoundTrip) {
    all_routers_.gather<int>(
        std::bind_front(send_roster_changes, question.wants_snapshot),
        [id, done = std::move(done)](const std::vector<int>&) { done({.question = id}); });
  } else if (question.kind == SurveyQuestion::Kind::kListSubscribers) {
    all_routers_.gather<session::ConnectionInfo>(
        std::bind_front(describe_subscribers, question),
        [this, id, done = std::move(done)](std::vector<session::ConnectionInfo> rows) {
          const std::size_t omitted = sort_and_truncate(rows, &session::ConnectionInfo::user);
          for (session::ConnectionInfo& row : rows) row.broker = router_.setup().brokers.own_id();
          done({.connections = std::move(rows), .omitted = omitted, .question = id});
        });
  } else if (question.kind == SurveyQuestion::Kind::kKick) {
    clients_.all_shards().gather<core::ClientId>(
        std::bind_front(kick_client, question),
        [id, done = std::move(done)](const std::vector<core::ClientId>& kicked) {
          done({.has_kicked = !kicked.empty(), .question = id});
        });
  } else {
    clients_.all_shards().gather<session::ConnectionInfo>(
        std::bind_front(describe_clients, question),
        [this, id, done = std::move(done)](std::vector<session::ConnectionInfo> rows) {
          const std::size_t omitted = sort_and_truncate(rows, connection_order);
          for (session::ConnectionInfo& row : rows) row.broker = own_id_;
          done({.connections = std::move(rows), .omitted = omitted, .question = id});
        });
  }
}

void ClusterSurvey::add_reply(std::uint64_t broker, SurveyReply reply) {
  const auto found = pending_.find(reply.question);
  if (found == pending_.end() || found->second.awaited.erase(broker) == 0) return;
  found->second.result.replies.push_back(std::move(reply));
  if (found->second.awaited.empty()) finish(found->first);
}

void ClusterSurvey::finish(std::uint64_t question) {
  Pending pending = std::move(pending_.extract(question).mapped());
  std::ranges::copy(pending.awaited, std::back_inserter(pending.result.unanswered));
  pending.done(std::move(pending.result));
}

void ClusterSurvey::finish_overdue() {
  while (!pending_.empty() && pending_.begin()->second.deadline <= Clock::now()) {
    finish(pending_.begin()->first);
  }
  if (!pending_.empty()) deadline_timer_.start(kSurveyTick);
}

}  // namespace holler::server
