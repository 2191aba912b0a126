#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "broker/cluster/control.h"
#include "broker/net/events.h"
#include "broker/pubsub/router.h"
#include "broker/server/broker_context.h"
#include "broker/server/shards/per_shard.h"

namespace holler::server {

class ClientTable;

// Runs one shard's listings and kicks on this broker and on the others, and gathers the replies.
// The first shard also answers the other brokers, and reports this one's status to them.
class ClusterSurvey {
 public:
  struct Result {
    std::vector<cluster::SurveyReply> replies;
    std::vector<std::uint64_t> unanswered;  // The brokers that are silent, or were too slow.
  };
  using Callback = std::function<void(Result)>;

  ClusterSurvey(ShardContext& shard, const BrokerContext& broker, ClientTable& clients,
                pubsub::Router& router, PerShard<pubsub::Router> all_routers);

  // This broker is first.
  std::vector<session::BrokerStatus> list_brokers() const;

  // Calls `done` once, at once or later. An id that no broker has gets neither kind of result.
  void ask(session::BrokerChoice brokers, cluster::SurveyQuestion question, Callback done);
  // Asks all brokers a question that any client may cause. Only one of each kind is under way at a
  // time, and those who wait with the same question share one result.
  void ask_in_turn(cluster::SurveyQuestion question, std::function<void(const Result&)> done);
  // For each entry that is a question or a reply.
  void receive(const cluster::Entry& entry);

 private:
  using Clock = std::chrono::steady_clock;

  struct Pending {
    std::set<std::uint64_t> awaited;
    Result result;
    Callback done;
    Clock::time_point deadline;
  };

  struct Turn {
    cluster::SurveyQuestion question;
    std::vector<std::function<void(const Result&)>> callbacks;
  };
  struct Turns {
    using Subject = std::pair<std::string, std::string>;  // A namespace and a filter.

    std::map<Subject, Turn> waiting;
    std::deque<Subject> order;
    bool is_under_way = false;
  };

  session::BrokerStatus own_status() const;
  void report_status();
  void answer(const cluster::SurveyQuestion& question,
              std::function<void(cluster::SurveyReply)> done);
  void answer_next();
  void ask_next(Turns& turns);
  void add_reply(std::uint64_t broker, cluster::SurveyReply reply);
  void finish(std::uint64_t question);
  void finish_overdue();

  ShardContext& shard_;
  const BrokerContext& broker_;
  ClientTable& clients_;
  pubsub::Router& router_;
  const PerShard<pubsub::Router> all_routers_;
  const std::uint64_t own_id_;
  std::map<std::uint64_t, Pending> pending_;  // The oldest is first.
  std::uint64_t question_count_ = 0;
  // The other brokers' questions, each with its sender. They are answered one at a time.
  std::deque<std::pair<std::uint64_t, cluster::SurveyQuestion>> waiting_;
  bool is_answering_ = false;
  std::map<cluster::SurveyQuestion::Kind, Turns> turns_;
  bool has_made_round_trip_ = false;
  net::Timer answer_timer_;
  net::Timer deadline_timer_;
  net::Timer status_timer_;
};

}  // namespace holler::server
