// Broken connections, silent ones and restarted brokers.

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <thread>

#include "tests/client/fixture.h"

namespace holler::test {
namespace {

using testing::ElementsAre;
using testing::StartsWith;
using Clock = std::chrono::steady_clock;

using Reconnect = ProxyTest;

TEST_F(Reconnect, ABrokerKilledDuringAWriteRaisesNoSignalAndSubscriptionsReturn) {
  ASSERT_NE(std::signal(SIGPIPE, SIG_DFL), SIG_ERR);
  auto client = connect(recording_options());
  auto inbox = client.subscribe("t");
  const std::string large(client.broker().max_payload, 'x');
  broker.process().signal(SIGSTOP);
  const auto sent = client.publish_confirmed("nobody", large);
  const auto unsent = client.publish_confirmed("t", "waits for credit");
  EXPECT_FALSE(sent.wait_for(50ms));
  broker.stop(SIGKILL);
  broker.restart();
  EXPECT_EQ(CODE_OF(sent.get()), "unknown-outcome");
  EXPECT_EQ(CODE_OF(unsent.get()), "none");
  EXPECT_EQ(next_payload(inbox), "waits for credit");
  EXPECT_THAT(events.await(2), ElementsAre("down disconnected", "up"));
  EXPECT_EQ(inbox.gaps(), 1U);
  EXPECT_EQ(std::signal(SIGPIPE, SIG_DFL), SIG_DFL);
}

TEST_F(Reconnect, WhatWasSentIsReportedOnceAndNeverSentAgain) {
  auto client = through_proxy(recording_options());
  auto inbox = client.subscribe("t");
  proxy.set_silent(true);
  client.publish("t", "lost");
  const auto request = client.request("t", std::string(1000, 'x'), {kWaitTimeout});
  ASSERT_TRUE(wait_until([&] { return proxy.swallowed() > 1000; }));
  proxy.set_silent(false);
  proxy.cut();

  EXPECT_EQ(CODE_OF(request.get()), "unknown-outcome");
  std::jthread([&] { EXPECT_EQ(CODE_OF(client.flush()), "unknown-outcome"); }).join();
  EXPECT_EQ(CODE_OF(client.flush()), "unknown-outcome") << "another thread cannot swallow it";
  client.publish("t", "next");
  EXPECT_EQ(next_payload(inbox), "next");
  EXPECT_EQ(CODE_OF(client.close()), "none");
  EXPECT_THAT(errors.all(), ElementsAre(StartsWith("unknown-outcome: 1 message")));
}

TEST_F(Reconnect, CallsMadeWhileDownWaitOrTimeOut) {
  auto client = through_proxy(recording_options());
  auto inbox = client.subscribe("t");
  auto dropped = client.subscribe("u");
  take_down(client);
  dropped.cancel();
  client.publish("t", "first");
  EXPECT_EQ(CODE_OF(client.request("t", "stale", {.timeout = 10ms}).get()), "timeout");
  client.publish("t", "second");
  proxy.set_down(false);
  auto added = client.subscribe("v");
  EXPECT_EQ(next_payload(inbox), "first");
  EXPECT_EQ(next_payload(inbox), "second");
  EXPECT_EQ(client.topics().patterns.size(), 2U);
  EXPECT_EQ(CODE_OF(client.flush()), "none");
}

TEST_F(Reconnect, ClosingWhileDownReportsWhatWasNeverSent) {
  auto client = through_proxy(recording_options());
  take_down(client);
  client.publish("t", "plain");
  const auto confirmed = client.publish_confirmed("t", "confirmed");
  EXPECT_EQ(CODE_OF(client.close(10ms)), "closed");
  EXPECT_EQ(CODE_OF(confirmed.get()), "closed");
  EXPECT_THAT(errors.all(), ElementsAre(StartsWith("closed: 1 message: never sent")));
}

TEST_F(Reconnect, CanBeTurnedOff) {
  Options options = recording_options();
  options.reconnect = false;
  auto client = connect(options);
  auto inbox = client.subscribe("t");
  client.publish_confirmed("t", "kept").get();
  broker.stop();
  EXPECT_THAT(events.await(2), ElementsAre("down shutting-down", "closed shutting-down"));
  EXPECT_EQ(next_payload(inbox), "kept");
  EXPECT_EQ(CODE_OF(inbox.next(kWaitTimeout)), "shutting-down");
  EXPECT_EQ(CODE_OF(client.publish("t", "")), "shutting-down");
}

TEST_F(Reconnect, TheNextBrokerMayRefuseWhatTheLastAllowed) {
  const Broker strict({"--max-payload", "1KiB", "--max-subscriptions", "1"});
  Proxy second(strict.frame_port());
  second.set_down(true);
  auto client =
      Client::connect(url_of(proxy.port()) + "," + url_of(second.port()), recording_options());
  auto kept = client.subscribe("t");
  auto refused = client.subscribe("u");
  take_down(client);
  const auto before = client.publish_confirmed("t", "before");
  const auto large = client.publish_confirmed("t", std::string(2000, 'x'));
  const auto after = client.publish_confirmed("t", "after");
  const auto huge = client.publish_confirmed("t", std::string(2U << 20U, 'x'));
  second.set_down(false);

  EXPECT_THAT((Strings{CODE_OF(before.get()), CODE_OF(large.get()), CODE_OF(after.get()),
                       CODE_OF(huge.get()), CODE_OF(client.flush())}),
              ElementsAre("none", "too-long", "none", "too-long", "none"));
  EXPECT_EQ(next_payload(kept), "before");
  EXPECT_EQ(CODE_OF(refused.next(kWaitTimeout)), "limit");
  EXPECT_THAT(errors.await(1), ElementsAre(StartsWith("limit: the subscription to u")));
}

TEST_F(Reconnect, SilenceIsNoticedAfterThreeHeartbeatsAndIdlenessIsNot) {
  TextLog reasons;
  Options options = recording_options();
  options.heartbeat = 250ms;
  options.on_event = [&](const Event& event) {
    reasons.add(event.reason ? event.reason->what() : "");
  };
  auto client = through_proxy(options);
  auto inbox = client.subscribe("t");
  EXPECT_FALSE(inbox.next(4 * options.heartbeat));
  EXPECT_EQ(inbox.gaps(), 0U);
  proxy.set_silent(true);
  EXPECT_THAT(reasons.await(1), ElementsAre("disconnected: the broker has been silent for 750 ms"));
  client.close();
  proxy.cut();
}

TEST_F(Reconnect, FourThreadsPublishThroughAHundredDisconnects) {
  auto observer = connect();
  std::map<std::string, int> deliveries;
  const auto counting = observer.subscribe(
      "t", [&](const Message& message) { ++deliveries[std::string(message.payload())]; });
  auto client = through_proxy(recording_options());
  std::vector<std::vector<Future<void>>> futures(4);
  const auto name = [](std::size_t thread, std::size_t i) {
    return std::to_string(i * 4 + thread);
  };
  {
    std::vector<std::jthread> threads;
    for (std::size_t thread = 0; thread < futures.size(); ++thread) {
      threads.emplace_back([&, thread](const std::stop_token& stop) {
        auto& mine = futures[thread];
        while (!stop.stop_requested()) {
          mine.push_back(client.publish_confirmed("t", name(thread, mine.size())));
          ASSERT_TRUE(mine.size() % 4 != 0 || mine.back().wait_for(kWaitTimeout));
        }
      });
    }
    for (std::size_t cuts = 1; cuts <= 100; ++cuts) {
      proxy.cut();
      ASSERT_EQ(events.await(2 * cuts).size(), 2 * cuts);
    }
  }
  static_cast<void>(error_of([&] { client.close(); }));
  observer.close();

  std::map<std::string, int> fates;
  for (std::size_t thread = 0; thread < futures.size(); ++thread) {
    for (std::size_t i = 0; i < futures[thread].size(); ++i) {
      ASSERT_TRUE(futures[thread][i].wait_for(0ms));
      const std::string fate = CODE_OF(futures[thread][i].get());
      const int copies = deliveries[name(thread, i)];
      ASSERT_TRUE(copies == 1 || (copies == 0 && fate == "unknown-outcome")) << fate << copies;
      ++fates[fate];
    }
  }
  EXPECT_THAT(fates, ElementsAre(testing::Key("none"), testing::Key("unknown-outcome")));
  EXPECT_THAT(errors.all(), ElementsAre());
}

TEST_F(Reconnect, FiveHundredClientsReturnSpreadOutAfterARestart) {
  constexpr std::size_t kClients = 500;
  rlimit descriptors{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &descriptors), 0);
  descriptors.rlim_cur = descriptors.rlim_max;
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &descriptors), 0);

  std::vector<Clock::time_point> returns(kClients);
  std::atomic<std::size_t> returned = 0;
  std::vector<Client> clients;
  std::vector<Inbox> inboxes;
  for (auto& time : returns) {
    Options options{.timeout = kWaitTimeout, .reconnect_delay = 2s, .max_reconnect_delay = 2s};
    options.on_event = [&](const Event& event) {
      if (event.kind != Event::Kind::kReconnected) return;
      time = Clock::now();
      ++returned;
    };
    inboxes.push_back(clients.emplace_back(connect(options)).subscribe("t"));
  }
  broker.restart();
  ASSERT_TRUE(wait_until([&] { return returned == kClients; }));
  clients.front().publish("t", "all back");
  for (Inbox& inbox : inboxes) ASSERT_EQ(next_payload(inbox), "all back");
  std::ranges::sort(returns);
  EXPECT_GT(returns[kClients * 9 / 10] - returns[kClients / 10], 700ms);
}

}  // namespace
}  // namespace holler::test
