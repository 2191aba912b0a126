#pragma once

#include <gmock/gmock.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/engine/cluster/simulation.h"
#include "tests/engine/commands.h"

namespace holler::engine {

// Three brokers. A client's id says where it is: 0 to 99 are on the first, 100 to 199 on the
// second.
class ClusterFixture : public Simulation {
 protected:
  using Strings = std::vector<std::string>;
  using ExchangeKind = ExchangeSpec::Kind;
  using Overflow = amqp::QueueArguments::Overflow;

  static constexpr ClientId kOnA = 1;
  static constexpr ClientId kOnB = 101;
  static constexpr ClientId kOnC = 201;

  explicit ClusterFixture(Strings local = {}) {
    local_topics = std::move(local);
    on_event = [this](Node& node, const Event& event) { note(node, event); };
    for (int count = 0; count < 3; ++count) {
      start();
      run_until_idle();
    }
  }

  Node& node_of(ClientId client) { return nodes.at(client / 100); }

  // The namespace that the client's commands are for, as its broker has it.
  core::Namespace& namespace_of(ClientId client) {
    const auto found = entered.find(client);
    return *node_of(client).namespaces->find_or_add(
        found == entered.end() ? core::kRootNamespaceName : std::string_view(found->second));
  }

  std::uint64_t submit(ClientId client, Given given) {
    node_of(client).engine->submit({client, ++last_command_id, std::move(given.command),
                                    users[client], namespace_of(client).index});
    if (given.is_single) singles.insert(last_command_id);
    return last_command_id;
  }
  void leave(ClientId client) {
    node_of(client).engine->submit({client, 0, Leave{true, sent(UINT64_MAX)}});
    run_until_idle();
  }

  // "ok", "waits", "unknown", or the error's code.
  std::string outcome(std::uint64_t command_id) {
    run_until_idle();
    if (!answers.contains(command_id)) return "waits";
    const Answer& found = answers.at(command_id);
    const Refusal& refusal = singles.contains(command_id) ? found.refusal_of(0) : found.refusal;
    if (refusal && refusal->text.ends_with("the outcome is unknown")) return "unknown";
    return std::string(refusal ? core::name(refusal->code) : "ok");
  }
  std::string run(ClientId client, Given given) {
    const std::uint64_t command_id = submit(client, std::move(given));
    for (int tries = 0; tries < 20 && outcome(command_id) == "waits"; ++tries) pass(Duration(20));
    return outcome(command_id);
  }
  void expect(ClientId client, Given given, std::string_view expected = "ok") {
    EXPECT_EQ(run(client, std::move(given)), expected) << "command " << last_command_id;
  }
  const Answer& answer() { return answers.at(last_command_id); }
  std::vector<std::size_t> failures() {
    std::vector<std::size_t> entries;
    if (!answer().results) return entries;
    for (const EntryFailure& failure : answer().results->failures) entries.push_back(failure.index);
    return entries;
  }

  static ToExchanges to(const std::string& exchange, const std::string& key,
                        const Strings& payloads) {
    ToExchanges batch{.scope = 1};
    for (const std::string& payload : payloads) {
      batch.entries.push_back(
          {{.payload = payload, .options = core::options_with({exchange, key})}});
    }
    return batch;
  }
  void bind_to_fanout(ClientId client, const std::string& queue,
                      amqp::QueueArguments arguments = {}) {
    expect(client, AmqpQueue{queue, std::move(arguments)});
    expect(client, Bind{"amq.fanout", queue});
  }

  // The payloads that the client has had since the last call, with a ! for a repeat.
  Strings received(ClientId client) {
    run_until_idle();
    Strings payloads;
    for (JobDelivery& job : std::exchange(deliveries[client], {})) {
      payloads.push_back(job.message.payload + (job.attempt > 1 ? "!" : ""));
      last[job.message.payload] = std::move(job);
    }
    return payloads;
  }
  Strings drain(ClientId client, const std::string& queue) {
    while (run(client, Get{.name = queue, .tag = 9, .no_ack = true}) == "ok" &&
           answer().count == 1) {
    }
    EXPECT_FALSE(answer().refusal) << queue;
    return received(client);
  }
  SettleOne settlement(const std::string& payload, Settle::Action action = Settle::Action::kAck) {
    return {last.at(payload).delivery, action};
  }
  // As "NAME waiting/delayed/held consumers".
  Strings listing(ClientId client) {
    expect(client, ListQueues());
    Strings rows;
    for (const QueueSummary& queue : answer().results->queues) {
      rows.push_back(queue.name + " " + std::to_string(queue.counts.waiting) + "/" +
                     std::to_string(queue.counts.delayed) + "/" +
                     std::to_string(queue.counts.held) + " " + std::to_string(queue.consumers));
    }
    return rows;
  }

  std::uint64_t last_command_id = 0;
  std::set<std::uint64_t> singles;
  std::map<std::uint64_t, Answer> answers;
  std::vector<std::uint64_t> answer_order;
  std::map<ClientId, UserPtr> users;
  std::map<ClientId, std::string> entered;  // Other clients are in the root namespace.
  std::map<ClientId, std::vector<JobDelivery>> deliveries;
  std::map<std::string, JobDelivery> last;  // By payload.
  std::map<ClientId, std::vector<ConsumerEnded>> ended;
  std::map<ClientId, std::string> blocked;
  std::map<BrokerId, std::set<std::string>> subscribed;
  std::map<BrokerId, std::map<std::string, int>> patterns;  // As each broker's shards know them.

 private:
  // As "NAMESPACE:name", but for the root.
  static std::string qualified(Node& node, NamespaceIndex ns, const std::string& name) {
    return ns == kRootNamespace ? name : node.namespaces->at(ns).name + ":" + name;
  }

  void note(Node& node, const Event& event) {
    const auto& [client, body] = event;
    if (const auto* one = std::get_if<Answer>(&body); one != nullptr && one->partial_entries == 0) {
      EXPECT_TRUE(answers.emplace(one->command_id, *one).second) << "a second answer";
      answer_order.push_back(one->command_id);
    }
    if (const auto* job = std::get_if<JobDelivery>(&body)) deliveries[client].push_back(*job);
    if (const auto* end = std::get_if<ConsumerEnded>(&body)) ended[client].push_back(*end);
    if (const auto* block = std::get_if<Blocked>(&body)) blocked[client] = block->reason;
    if (const auto* change = std::get_if<PatternChanged>(&body)) {
      patterns[node.id][qualified(node, change->ns.value_or(kRootNamespace), change->pattern)] +=
          change->added ? 1 : -1;
    }
    if (const auto* question = std::get_if<FindSubscribers>(&body)) {
      SubscribersFound found{question->peer, question->call, question->topics};
      std::erase_if(found.topics, [&](const auto& topic) {
        return !subscribed[node.id].contains(qualified(node, question->ns, topic));
      });
      node.engine->submit({kFirstInternalClient, 0, std::move(found)});
    }
  }
};

}  // namespace holler::engine
