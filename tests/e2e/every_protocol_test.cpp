// Every protocol against every permission, and against every other protocol.

#include <gtest/gtest.h>

#include "tests/e2e/guarded_broker.h"
#include "tests/e2e/protocol_client.h"
#include "tests/e2e/worker.h"

namespace holler::test {
namespace {

struct Attempt {
  ProtocolClient::Action action;
  std::string target;
  std::set<std::string> allowed;
  std::string outcome = "ok";
};

std::vector<Attempt> all_attempts() {
  using enum ProtocolClient::Action;
  return {{kPublish, "orders.b", {"publisher"}},
          {kPublish, "secret", {}},
          {kPublish, "room", {}},
          {kRequest, "orders.unserved", {"publisher"}, "no-responders"},
          {kSubscribe, "orders.s.*", {"subscriber", "owner"}},
          {kSubscribe, "*.s", {}},
          {kSubscribe, "room", {}},
          {kReplay, "orders.kept", {"subscriber", "owner"}},
          {kReplay, "*.kept", {}},
          {kDeclare, "billing.q", {"owner"}},
          {kDeclare, "other", {}},
          {kConsume, "billing.q", {"worker", "owner"}},
          {kConsume, "other", {}},
          {kPeek, "billing.q.dead", {"worker", "owner"}},
          {kPeek, "other", {}},
          {kRedrive, "billing.q", {"worker", "owner", "admin"}},
          {kPurge, "billing.q", {"admin"}},
          {kDrop, "billing.spare", {"admin"}},
          {kKeep, "orders.spare", {"admin"}},
          {kForget, "orders.spare", {"admin"}},
          {kBackUp, "", {"admin"}},
          {kReadStatistics, "", {"admin"}},
          {kListConnections, "", {"admin"}},
          {kKick, "", {"admin"}, "not-found"}};
}

TEST(EveryProtocol, EnforcesEveryPermission) {
  const std::map<std::string, std::string> users = {
      {"nobody", ""},
      {"publisher", "publish = ['orders.#']"},
      {"subscriber", "subscribe = ['orders.#']"},
      {"worker", "queues = ['billing.#']"},
      {"owner", "queues = ['billing.#']\nsubscribe = ['orders.#']"},
      {"admin", "admin = true"}};
  std::string tables;
  for (const auto& [name, rights] : users) tables += user_table(name, rights);
  const GuardedBroker broker(tables, {"--amqp-port", "0"});
  LineClient root(broker->endpoint());
  for (const char* command :
       {"AUTH root secret", "QUEUE billing.q orders.a", "QUEUE other x", "KEEP *.kept"}) {
    root.run(command);
  }

  for (const ProtocolUnderTest& protocol : all_protocols()) {
    for (const auto& [action, target, allowed, outcome] : all_attempts()) {
      root.run("QUEUE billing.spare x");
      root.run("KEEP orders.spare");
      for (const auto& [user, rights] : users) {
        if (const auto result = protocol.connect(*broker, user)->act(action, target)) {
          EXPECT_EQ(*result, allowed.contains(user) ? outcome : "denied")
              << user << " through " << protocol.name << ", action " << static_cast<int>(action)
              << " on " << target;
        }
      }
    }
  }
}

TEST(EveryProtocol, HearsEveryOther) {
  const GuardedBroker broker("", {"--amqp-port", "0"});
  std::vector<std::unique_ptr<ProtocolClient>> listeners;
  for (const ProtocolUnderTest& protocol : all_protocols()) {
    listeners.push_back(protocol.connect(*broker, "root"));
    ASSERT_EQ(listeners.back()->act(ProtocolClient::Action::kSubscribe, "orders.*"), "ok");
  }
  for (const ProtocolUnderTest& from : all_protocols()) {
    from.connect(*broker, "root")->say("orders." + from.name, "zwölf Pizzen");
    for (const auto& listener : listeners) {
      EXPECT_EQ(listener->hear(), "orders." + from.name + " trace=7 zwölf Pizzen");
    }
  }
}

}  // namespace
}  // namespace holler::test
