// Logging in, and what becomes of a client whose rights change.

#include "tests/client/config_file.h"
#include "tests/client/fixture.h"

namespace holler::test {
namespace {

class LoginTest : public ClientTest {
 protected:
  // The file has to be there before the base starts the broker.
  explicit LoginTest(
      std::unique_ptr<ConfigFile> file = std::make_unique<ConfigFile>(ConfigFile::user("shop")))
      : ClientTest(file->flags()), config(std::move(file)) {}

  std::string address() const { return "127.0.0.1:" + std::to_string(broker.frame_port()); }
  Options as_shop() {
    Options options = recording_options();
    options.user = "shop";
    options.password = kSecret;
    return options;
  }

  std::unique_ptr<ConfigFile> config;
};

// Each wrong password makes the broker hold the next answer for longer.
TEST_F(LoginTest, OneThatWaitsItsTurnOutlastsTheConnectTimeout) {
  Options options{.user = "shop", .password = "wrong", .connect_timeout = 1s};
  for (std::chrono::steady_clock::duration took{}; took < options.connect_timeout;) {
    const auto start = std::chrono::steady_clock::now();
    ASSERT_EQ(CODE_OF(connect(options)), "auth");
    took = std::chrono::steady_clock::now() - start;
  }
}

TEST_F(LoginTest, ComesFromTheOptionsOrTheUrl) {
  Client first = connect(as_shop());
  Inbox inbox = first.subscribe("a.*");
  Client second = Client::connect(std::string("holler://shop:") + kSecretInUrl + "@" + address(),
                                  {.user = "other", .password = "other"});
  second.publish("a.b", "one");
  EXPECT_EQ(next_payload(inbox), "one");
  EXPECT_EQ(second.broker().url, "holler://" + address());
  Client::connect("shop@" + address(), {.password = kSecret}).publish("a.b", "two");
  EXPECT_EQ(next_payload(inbox), "two");

  EXPECT_EQ(CODE_OF(second.subscribe("b")), "denied");
  EXPECT_EQ(CODE_OF(second.publish_confirmed("b", "").get()), "denied");
  EXPECT_THAT(broker.log(), testing::Not(testing::HasSubstr("s3cret")));
}

TEST_F(LoginTest, ARefusalThrowsItsCodeAndHidesThePassword) {
  Proxy down(broker.frame_port());
  down.set_down(true);
  const std::string nowhere = url_of(down.port());
  const Error wrong = error_of([&] {
    return Client::connect("shop:s3cret@" + address() + "," + nowhere, recording_options());
  });
  EXPECT_EQ(wrong.code(), "auth");
  EXPECT_THAT(wrong.what(), testing::HasSubstr("holler://" + address()));
  EXPECT_THAT(wrong.what(), testing::Not(testing::HasSubstr("s3cret")));
  EXPECT_EQ(CODE_OF(connect()), "denied");

  for (const Options& impossible :
       {Options{.password = "s3cret"}, Options{.user = "shop:s3cret"}, Options{.user = "\xff"},
        Options{.user = "shop", .password = std::string(2000, 'x')}}) {
    const Error error = error_of([&] { return Client::connect(nowhere, impossible); });
    EXPECT_EQ(error.code(), "auth");
    EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("s3cret")));
  }
}

TEST_F(LoginTest, AClientOutlastsARefusalThatIsFixed) {
  Client client = connect(as_shop());
  Inbox inbox = client.subscribe("a.*");
  config->reload(broker, ConfigFile::user("other"));
  EXPECT_THAT(errors.await(1), testing::ElementsAre(testing::StartsWith("auth: cannot connect")));
  client.publish("a.b", "meanwhile");
  config->reload(broker, ConfigFile::user("shop"));
  EXPECT_EQ(events.await(2), (Strings{"down auth", "up"}));
  EXPECT_EQ(next_payload(inbox), "meanwhile");
}

TEST_F(LoginTest, ARefusalThatLastsClosesTheClient) {
  Options options = as_shop();
  options.login_patience = 1ms;
  Client client = connect(options);
  Inbox inbox = client.subscribe("a.*");
  config->reload(broker, ConfigFile::user("other"));
  EXPECT_EQ(events.await(2), (Strings{"down auth", "closed auth"}));
  EXPECT_EQ(errors.all().size(), 1) << "the same refusal is reported once";
  EXPECT_EQ(CODE_OF(inbox.next(0s)), "auth");
  EXPECT_EQ(CODE_OF(client.publish("a.b", "")), "auth");
}

TEST_F(LoginTest, WhatAReloadTakesAwayIsReportedAndTheRestGoesOn) {
  Client client = connect(as_shop());
  client.declare_queue("a.jobs", "a.jobs", {.memory = true});
  JobInbox jobs = client.consume("a.jobs");
  const Subscription lost = client.subscribe("a.lost", [](const Message&) {});
  Inbox kept = client.subscribe("a.kept");
  EXPECT_FALSE(lost.end_reason());

  config->reload(broker, ConfigFile::user("shop", "['a.kept']"));
  EXPECT_THAT(errors.await(2),
              testing::UnorderedElementsAre(
                  testing::StartsWith("denied: the consumer of a.jobs was ended"),
                  testing::StartsWith("denied: the subscription to a.lost was ended")));
  EXPECT_EQ(lost.end_reason().value().code(), "denied");
  EXPECT_EQ(CODE_OF(jobs.next(0s)), "denied");
  client.publish("a.kept", "still");
  EXPECT_EQ(next_payload(kept), "still");
  EXPECT_EQ(events.all(), Strings{});
}

TEST_F(LoginTest, ASubscriptionThatIsRefusedAfterAReconnectIsReported) {
  Client client = connect(as_shop());
  Inbox inbox = client.subscribe("a.*");
  config->save("holler.toml", ConfigFile::user("shop", "['b']"));
  broker.restart();
  EXPECT_THAT(errors.await(1), testing::ElementsAre(testing::StartsWith(
                                   "denied: the subscription to a.* was not restored")));
  EXPECT_EQ(CODE_OF(inbox.next(0s)), "denied");
}

}  // namespace
}  // namespace holler::test
