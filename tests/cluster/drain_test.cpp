// What a draining broker tells its clients, and what it does with jobs.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "tests/e2e/conversation.h"
#include "tests/e2e/raw_websocket.h"
#include "tests/e2e/worker.h"
#include "tests/support/frame_client.h"
#include "tests/support/http_client.h"
#include "tests/support/postgres.h"
#include "tests/support/valkey.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::MatchesRegex;

auto is_drain_notice() { return MatchesRegex("NOTICE draining [0-9]+ms .*"); }

TEST(Drain, WarnsEveryClientThatDoesMoreThanChat) {
  const Broker broker({"--drain-time", "1h", "--threads", "4"});
  LineClient program = script(broker);
  LineClient person = chatter(broker);
  person.send("hello\n");
  person.sync();
  RawWebSocket browser(broker);
  browser.stream().send(RawWebSocket::frame("SUBSCRIBE t"));
  browser.read();
  FrameClient library(broker);
  FrameClient stranger(frame_endpoint(broker));
  HttpClient stream(broker);
  stream.follow("t");

  broker.process().signal(SIGTERM);
  EXPECT_THAT(program.read_line(), is_drain_notice());
  EXPECT_THAT(browser.read(), is_drain_notice());
  EXPECT_GT(library.read().draining().time_left_ms(), 3'000'000U);
  EXPECT_EQ(stream.next_event().value().name, "draining");
  EXPECT_THAT(person.sync(), IsEmpty());
  EXPECT_TRUE(stranger.ask("hello { version: 'holler.v1' }").starts_with("welcome"));

  program.run("SUBSCRIBE t");
  program.send("PUBLISH t still served\n");
  EXPECT_THAT(program.sync(), ElementsAre("MESSAGE t still served"));
}

TEST(Drain, WarnsThoseThatComeLaterAndMeanToStay) {
  const Broker broker({"--drain-time", "1h"});
  EXPECT_FALSE(FrameClient(broker).welcome().has_draining());
  broker.process().signal(SIGTERM);
  broker.process().wait_for_errors("draining for");

  EXPECT_TRUE(FrameClient(broker).welcome().has_draining());
  HttpClient stream(broker);
  stream.follow("t");
  EXPECT_EQ(stream.next_event().value().name, "draining");
  LineClient program = script(broker);
  program.send("PUBLISH t once\n");
  EXPECT_THAT(program.sync(), IsEmpty());
  program.run("SUBSCRIBE t");
  EXPECT_THAT(program.sync(), ElementsAre(is_drain_notice()));
}

class DrainingJobs : public testing::Test {
 protected:
  void begin_drain() {
    draining.process().signal(SIGTERM);
    EXPECT_THAT(worker.client().read_line(), is_drain_notice());
  }

  Valkey valkey;
  std::vector<std::string> flags{"--cluster",    valkey.url(),
                                 "--store",      Postgres::shared().create_database(),
                                 "--drain-time", "1h"};
  Broker draining{flags};
  Worker worker{draining, "QUEUE q t\nCONSUME q"};
};

TEST_F(DrainingJobs, AConsumerThatStaysIsServedWhileAnotherBrokerIsServing) {
  Broker other(flags);
  ASSERT_TRUE(wait_until([&] { return script(draining).run("STATS cluster").size() == 2; }));
  worker.must("PUBLISH t held");
  const Job held = worker.take();
  begin_drain();
  worker.must("PUBLISH t new\nACK " + held.id);
  EXPECT_THAT(worker.finish(1), ElementsAre("new/1"));
  Worker(other).must("PUBLISH t from the other");
  EXPECT_THAT(worker.finish(1), ElementsAre("from the other/1"));
  worker.await_counts("q", kEmpty);
  other.stop(SIGINT);
}

TEST_F(DrainingJobs, TheOnlyBrokerGoesOnDealing) {
  begin_drain();
  worker.must("PUBLISH t new");
  EXPECT_THAT(worker.finish(1), ElementsAre("new/1"));
}

}  // namespace
}  // namespace holler::test
