// Every protocol against every permission, and against every other protocol.

#include <gtest/gtest.h>

#include "broker/auth/tokens/token.h"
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
          {kPublish, "orders.b.private", {}},
          {kPublish, "secret", {}},
          {kPublish, "room", {}},
          {kRequest, "orders.unserved", {"publisher"}, "no-responders"},
          {kSubscribe, "orders.s.*", {"subscriber", "billing"}},
          {kSubscribe, "orders.b.private", {"billing"}},
          {kSubscribe, "*.s", {}},
          {kSubscribe, "room", {}},
          {kReplay, "orders.kept", {"subscriber", "billing"}},
          {kReplay, "*.kept", {}},
          {kDeclare, "billing.q", {"billing"}},
          {kDeclare, "other", {}},
          {kConsume, "billing.q", {"worker", "billing"}},
          {kConsume, "billing.private", {"billing"}},
          {kConsume, "other", {}},
          {kPeek, "billing.q.dead", {"worker", "billing"}},
          {kPeek, "other", {}},
          {kRedrive, "billing.q", {"worker", "billing", "manager", "admin"}},
          {kPurge, "billing.q", {"manager", "admin"}},
          {kPurge, "billing.private", {"admin"}},
          {kPurge, "other", {"admin"}},
          {kDrop, "billing.spare", {"manager", "admin"}},
          {kKeep, "orders.spare", {"manager", "admin"}},
          {kKeep, "*.kept", {"admin"}},
          {kForget, "orders.spare", {"manager", "admin"}},
          {kBackUp, "", {"admin"}},
          {kReadStatistics, "", {"monitor", "admin"}},
          {kListConnections, "", {"monitor", "admin"}},
          {kKick, "", {"admin"}, "not-found"}};
}

// Each user has the role of its name.
const std::map<std::string, std::string>& all_roles() {
  static const std::map<std::string, std::string> kRoles = {
      {"nobody", ""},
      {"publisher", "publish = ['orders.#']\ndeny = ['#.private']"},
      {"subscriber", "subscribe = ['orders.#']\ndeny = ['orders.b.private']"},
      {"worker", "queues = ['billing.#']\ndeny = ['#.private']"},
      {"billing", "queues = ['{user}.#']\nsubscribe = ['orders.#']"},
      {"manager", "manage = ['billing.#', 'orders.spare']\ndeny = ['#.private']"},
      {"monitor", "monitor = true"},
      {"admin", "admin = true"}};
  return kRoles;
}

// `root` is where the users start, with the right to do everything there.
void try_every_permission(const Broker& broker, LineClient& root,
                          const std::vector<Credentials>& logins) {
  for (const char* command :
       {"QUEUE billing.q orders.a", "QUEUE billing.private x", "QUEUE other x", "KEEP *.kept"}) {
    root.run(command);
  }
  for (const ProtocolUnderTest& protocol : all_protocols()) {
    for (const auto& [action, target, allowed, outcome] : all_attempts()) {
      for (const Credentials& login : logins) {
        if (target.ends_with(".spare")) {
          root.run("QUEUE billing.spare x");
          root.run("KEEP orders.spare");
        }
        if (const auto result = protocol.connect(broker, login)->act(action, target)) {
          EXPECT_EQ(*result, allowed.contains(login.user) ? outcome : "denied")
              << login.user << " through " << protocol.name << ", action "
              << static_cast<int>(action) << " on " << target;
        }
      }
    }
  }
}

std::string role_tables() {
  std::string tables;
  for (const auto& [name, rights] : all_roles()) {
    tables.append("[[roles]]\nname = '").append(name).append("'\n").append(rights).append("\n");
  }
  return tables;
}

TEST(EveryProtocol, EnforcesEveryPermission) {
  std::string tables = role_tables();
  std::vector<Credentials> logins;
  for (const auto& [name, rights] : all_roles()) {
    tables += user_table(name, "role = '" + name + "'");
    logins.push_back({name});
  }
  const GuardedBroker broker(tables, {"--amqp-port", "0"});
  LineClient root(broker->endpoint());
  root.run("AUTH root secret");
  try_every_permission(*broker, root, logins);
}

TEST(EveryProtocol, EnforcesEveryPermissionOfTokensInANamespace) {
  const ScratchDirectory scratch;
  const std::string secret(32, 's');
  std::ofstream(scratch.path() / "secret") << secret;
  const GuardedBroker broker(
      role_tables() + "[[namespaces]]\nname = 'team'\n",
      {"--amqp-port", "0", "--tokens-secret-file", scratch.path() / "secret"});
  const auto token_of = [&](auth::Token token) {
    token.expires = std::chrono::system_clock::now() + std::chrono::hours(1);
    token.namespaces = {"team"};
    return auth::write_token(token, auth::TokenKey(secret));
  };
  std::vector<Credentials> logins;
  for (const auto& [name, rights] : all_roles()) {
    logins.push_back({name, token_of({.user = name, .roles = {name}}), "team"});
  }
  LineClient root(broker->endpoint());
  root.run("AUTH boss " + token_of({.user = "boss", .rights = core::Rights::all()}));
  try_every_permission(*broker, root, logins);
}

TEST(EveryProtocol, HearsEveryOther) {
  const GuardedBroker broker("", {"--amqp-port", "0"});
  std::vector<std::unique_ptr<ProtocolClient>> listeners;
  for (const ProtocolUnderTest& protocol : all_protocols()) {
    listeners.push_back(protocol.connect(*broker, {"root"}));
    ASSERT_EQ(listeners.back()->act(ProtocolClient::Action::kSubscribe, "orders.*"), "ok");
  }
  for (const ProtocolUnderTest& from : all_protocols()) {
    from.connect(*broker, {"root"})->say("orders." + from.name, "zwölf Pizzen");
    for (const auto& listener : listeners) {
      EXPECT_EQ(listener->hear(), "orders." + from.name + " trace=7 zwölf Pizzen");
    }
  }
}

}  // namespace
}  // namespace holler::test
