// Tokens, their renewal, and the choice of a namespace.

#include "tests/client/fixture.h"
#include "tests/client/token_config.h"
#include "tests/support/valkey.h"

namespace holler::test {
namespace {

class TokenTest : public ClientTest {
 protected:
  // The file has to be there before the base starts the broker.
  explicit TokenTest(std::unique_ptr<TokenConfig> file = std::make_unique<TokenConfig>())
      : ClientTest(file->flags()), config(std::move(file)) {}

  // `token_for` gets the number of the call, from 1.
  Options with_tokens(const std::function<std::string(int)>& token_for) {
    Options options = recording_options();
    options.get_token = [this, token_for] { return token_for(++calls); };
    return options;
  }
  // Returns once a token from before the call, with a lifetime of 2s, has ended.
  void outlast_short_token(const Broker& witness) const {
    const Client other = Client::connect(url_of(witness.frame_port()),
                                         {.password = config->token("2s"), .reconnect = false});
    ASSERT_TRUE(wait_until([&] { return !other.is_connected(); }));
  }

  std::unique_ptr<TokenConfig> config;
  std::atomic<int> calls = 0;
};

TEST_F(TokenTest, TheNamespaceComesFromTheOptionOrThePathOrTheUser) {
  const std::string url = url_of(broker.frame_port());
  const std::string token = config->token();
  Client in_a = connect({.password = token});
  Client in_b = connect({.password = token, .namespace_name = "b"});
  EXPECT_EQ(in_a.broker().namespace_name, "a");
  Inbox inbox = in_b.subscribe("t");
  in_a.publish_confirmed("t", "from a").get();
  Client::connect(url + "/b", {.password = token}).publish("t", "from b");
  EXPECT_EQ(next_payload(inbox), "from b");

  EXPECT_EQ(CODE_OF(Client::connect(url + "/%2F", {.password = token})), "denied");
  EXPECT_EQ(CODE_OF(Client::connect(url + "/a", {.password = token, .namespace_name = "b"})),
            "bad-url");
  EXPECT_EQ(CODE_OF(connect({.password = token, .namespace_name = "\xff"})), "syntax");
}

TEST_F(TokenTest, AReconnectAsksAgainAndStaysInItsNamespace) {
  const Client client = connect(with_tokens([&](int call) {
    return config->token("1h", "worker", call == 1 ? Strings{"b"} : Strings{"a", "b"}) + "\n";
  }));
  broker.restart();
  EXPECT_EQ(events.await(2).back(), "up");
  EXPECT_GT(calls, 1);
  EXPECT_EQ(client.broker().namespace_name, "b");
}

TEST_F(TokenTest, AMistakeIsNamedAndShowsNoToken) {
  const std::string token = config->token();
  const auto throws = []() -> std::string { throw std::runtime_error("no network"); };
  const std::vector<std::pair<Options, std::string>> cases = {
      {{.password = token + "x"}, "auth: "},
      {{.user = "bob", .password = token}, "another user"},
      {{.password = token + std::string(7000, 'x')}, "6 KiB"},
      {{.password = token, .get_token = throws}, "give one"},
      {{.get_token = throws}, "callback: cannot get a token: no network"},
      {{.get_token = [&] { return "Bearer " + token; }}, "no JSON Web Token"}};
  for (const auto& each : cases) {
    const Error error = error_of([&] { return connect(each.first); });
    EXPECT_THAT(error.what(), testing::HasSubstr(each.second));
    EXPECT_THAT(error.what() + broker.log(), testing::Not(testing::HasSubstr("eyJ")));
  }
}

TEST_F(TokenTest, AFixedOneEndsTheClient) {
  Options options = recording_options();
  options.password = config->token("1s");
  options.login_patience = 1ms;
  const Client client = connect(options);
  EXPECT_EQ(events.await(2), (Strings{"down auth", "closed auth"}));
}

TEST_F(TokenTest, ARenewalKeepsTheConnectionAndItsJobThoughCallsFail) {
  std::string of_another = config->token("1h", "worker", {"a"}, "bob");
  const std::string lasting = config->token();
  Client client = connect(with_tokens([&](int call) {
    if (call == 2 || call == 3) throw std::runtime_error("no network");
    if (call == 4) return of_another;
    return call == 1 ? config->token("2s") : lasting;
  }));
  client.declare_queue("q", "t", {.memory = true});
  Inbox inbox = client.subscribe("t");
  JobInbox jobs = client.consume("q");
  client.publish("t", "before");
  Job job = jobs.next(kWaitTimeout).value();

  outlast_short_token(broker);
  client.publish("t", "after");
  EXPECT_EQ(next_payload(inbox), "before");
  EXPECT_EQ(next_payload(inbox), "after");
  EXPECT_EQ(CODE_OF(job.ack_confirmed().get()), "none");
  EXPECT_THAT(
      errors.await(2),
      testing::ElementsAre(
          "callback: the token was not renewed: cannot get a token: no network",
          testing::StartsWith("auth: the token was not renewed: the token is for another")));
  EXPECT_EQ(events.all(), Strings{});
  EXPECT_EQ(calls, 5);
}

TEST_F(TokenTest, ASlowCallHoldsNothingUpAndAnExpiryLeadsToAReconnect) {
  Gate gate;
  const std::string brief = config->token("2s");
  Options options = with_tokens([&](int call) {
    if (call == 2) gate.pass();
    return call <= 3 ? brief : config->token();
  });
  options.login_patience = 0ms;
  Client client = connect(options);
  Inbox inbox = client.subscribe("t");
  gate.await_arrival();
  client.publish("t", "meanwhile");
  EXPECT_EQ(next_payload(inbox), "meanwhile");
  EXPECT_EQ(events.await(1), Strings{"down auth"});
  EXPECT_EQ(calls, 2);

  gate.open();
  EXPECT_EQ(events.await(2), (Strings{"down auth", "up"}));
  EXPECT_THAT(errors.all(), testing::ElementsAre(testing::HasSubstr("expired")));
  client.publish("t", "again");
  EXPECT_EQ(next_payload(inbox), "again");
}

TEST_F(TokenTest, AMoveKeepsTheNamespaceAndRenewsBothConnections) {
  const Valkey valkey;
  Strings flags = config->flags();
  flags.insert(flags.end(), {"--cluster", valkey.url()});
  const Broker to(flags);
  flags.insert(flags.end(), {"--drain-time", "1h"});
  Broker from(flags);
  Client client = Client::connect(
      url_of(from.frame_port()) + "/b," + url_of(to.frame_port()),
      with_tokens([&](int call) { return config->token(call == 1 ? "2s" : "1h"); }));
  client.declare_queue("q", "t", {.memory = true});
  JobInbox jobs = client.consume("q");
  client.publish("t", "held");
  Job job = jobs.next(kWaitTimeout).value();

  from.process().signal(SIGTERM);
  EXPECT_TRUE(wait_until([&] { return client.broker().url == url_of(to.frame_port()); }));
  EXPECT_EQ(client.broker().namespace_name, "b");
  outlast_short_token(to);
  EXPECT_EQ(CODE_OF(job.ack_confirmed().get()), "none");
  EXPECT_EQ(events.all(), Strings{});
  client.close();
  from.stop(SIGINT);
}

}  // namespace
}  // namespace holler::test
