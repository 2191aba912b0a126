// Clients that move from a draining broker to another, with real brokers and a real server.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <set>
#include <sstream>

#include "broker/store/postgres/client/connection.h"
#include "tests/client/fixture.h"
#include "tests/client/proxy.h"
#include "tests/e2e/conversation.h"
#include "tests/support/amqp_client.h"
#include "tests/support/frame_client.h"
#include "tests/support/postgres.h"
#include "tests/support/valkey.h"

namespace holler::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

// An attempt to move gets a quarter of the connect timeout. With this, none gives up.
constexpr auto kPatientConnect = 8 * kWaitTimeout;

// A broker of a cluster, whose drain lasts until the test ends it.
class Member : public Broker {
 public:
  explicit Member(Strings flags) : Broker(with_drain(std::move(flags))) {}
  ~Member() { stop(SIGINT); }

  std::string url() const { return url_of(frame_port()); }
  void drain() const {
    process().signal(SIGTERM);
    process().wait_for_errors("draining for");
  }
  std::uint64_t figure(const std::string& name) const {
    LineClient client = script(*this);
    return counter(client, name);
  }
  // Not counting the one that asks.
  bool comes_to_have_clients(std::uint64_t count) const {
    return wait_until([&] { return figure("connections") == count + 1; });
  }

 private:
  static Strings with_drain(Strings flags) {
    flags.insert(flags.end(), {"--drain-time", "1h", "--amqp-port", "0"});
    return flags;
  }
};

// Publishes "NAME 0", "NAME 1" and so on from a thread, until it is finished.
class Counting {
 public:
  using Publish = std::function<void(const Strings& payloads)>;

  Counting(std::string name, Publish publish)
      : name_(std::move(name)),
        thread_(std::async(std::launch::async, [this, send = std::move(publish)] {
          while (!is_finished_) {
            Strings payloads;
            for (int i = 0; i < 5; ++i)
              payloads.push_back(name_ + ' ' + std::to_string(count_ + i));
            send(payloads);
            count_ += 5;
          }
        })) {}
  ~Counting() { is_finished_ = true; }

  void await_more() const {
    const int wanted = count_ + 10;
    ASSERT_TRUE(wait_until([&] { return count_ >= wanted; }));
  }
  std::pair<std::string, int> finish() {
    is_finished_ = true;
    thread_.get();
    return {name_, count_};
  }

 private:
  const std::string name_;
  std::atomic<int> count_ = 0;
  std::atomic<bool> is_finished_ = false;
  std::future<void> thread_;
};

Counting::Publish by_lines(const Broker& broker, const std::string& topic) {
  return [topic, client = std::make_shared<LineClient>(script(broker))](const Strings& payloads) {
    for (const std::string& each : payloads) client->send("PUBLISH " + topic + ' ' + each + '\n');
    client->sync();
  };
}

// These reach subscribers by way of the engine.
Counting::Publish by_transactions(const Broker& broker, const std::string& topic) {
  const auto client = std::make_shared<AmqpClient>(broker);
  client->ask<amqp::TxSelectOk>(amqp::TxSelect{});
  return [topic, client](const Strings& payloads) {
    for (const std::string& each : payloads) client->publish("amq.topic", topic, each);
    client->ask<amqp::TxCommitOk>(amqp::TxCommit{});
  };
}

Counting::Publish by_library(Client& client, const std::string& topic) {
  return [topic, &client](const Strings& payloads) {
    for (const std::string& each : payloads) client.publish(topic, each);
    client.flush();
  };
}

using Counts = std::map<std::string, int>;

Counts finish_all(std::list<Counting>& publishers) {
  Counts counts;
  for (Counting& each : publishers) each.await_more();
  for (Counting& each : publishers) counts.insert(each.finish());
  return counts;
}

void expect_each_once_in_order(Inbox& inbox, const Counts& published) {
  Counts heard;
  while (heard != published) {
    const auto message = inbox.next(kWaitTimeout);
    ASSERT_TRUE(message) << testing::PrintToString(heard) << testing::PrintToString(published);
    const std::string name(message->payload().substr(0, message->payload().find(' ')));
    ASSERT_EQ(message->payload(), name + ' ' + std::to_string(heard[name]++));
  }
  EXPECT_EQ(inbox.gaps(), 0U);
}

class Move : public testing::Test {
 protected:
  explicit Move(Strings more_flags = {}) : flags(std::move(more_flags)) {}

  Strings joining(const std::string& threads) const {
    Strings all = flags;
    all.insert(all.end(), {"--cluster", valkey.url(), "--threads", threads});
    return all;
  }
  Client connect(const std::string& urls, Duration connect_timeout = kPatientConnect) {
    return Client::connect(urls,
                           {.connect_timeout = connect_timeout,
                            .timeout = kWaitTimeout,
                            .reconnect_delay = 20ms,
                            .max_reconnect_delay = 50ms,
                            .on_event =
                                [this](const Event& event) {
                                  if (event.kind == Event::Kind::kDisconnected) trouble.add("down");
                                },
                            .on_error = [this](const Error& error) { trouble.add(error.what()); }});
  }
  Client connect() { return connect(from.url() + ',' + to.url()); }
  static bool arrives(const Client& client, const Member& broker) {
    return wait_until([&] { return client.broker().url == broker.url(); });
  }

  Strings flags;
  Valkey valkey;
  Member from{joining("4")};
  Member to{joining("3")};
  TextLog trouble;
};

TEST_F(Move, SubscribersGetEachMessageOnceAndInOrder) {
  const Member third(joining("2"));
  std::list<Client> movers;
  std::list<Inbox> inboxes;
  for (int i = 0; i < 8; ++i) inboxes.push_back(movers.emplace_back(connect()).subscribe("t.*"));
  std::list<Client> others;
  for (const Member* broker : std::vector<const Member*>{&to, &to, &to, &third}) {
    inboxes.push_back(others.emplace_back(connect(broker->url())).subscribe("t.*"));
  }
  // A round trip now and then keeps a slow machine's brokers from falling far behind the stream.
  const Subscription echo = others.front().serve("echo", [](const Message&) { return ""; });
  std::list<Counting> publishers;
  const auto add = [&](const Counting::Publish& publish) {
    publishers.emplace_back(std::to_string(publishers.size()),
                            [&others, publish, calls = 0](const Strings& payloads) mutable {
                              publish(payloads);
                              if (++calls % 10 == 0)
                                others.back().request("echo", "", {.timeout = kWaitTimeout}).get();
                            });
  };
  for (const Member* broker : std::vector<const Member*>{&from, &to, &third}) {
    for (int i = 0; i < 3; ++i) add(by_lines(*broker, "t.lines"));
    add(by_transactions(*broker, "t.amqp"));
  }
  add(by_library(movers.front(), "t.own"));
  add(by_library(movers.back(), "t.own"));
  for (Counting& each : publishers) each.await_more();

  from.drain();
  for (const Client& client : movers) ASSERT_TRUE(arrives(client, to));
  const Counts published = finish_all(publishers);
  for (Inbox& inbox : inboxes) expect_each_once_in_order(inbox, published);
  EXPECT_TRUE(from.comes_to_have_clients(0));
  EXPECT_THAT(trouble.all(), IsEmpty());
}

TEST_F(Move, APersonKeepsTheirNick) {
  Client ann = connect();
  ann.set_nick("ann");
  Inbox mine = ann.subscribe("_private.ann");
  Client other = connect(to.url());
  Inbox room = other.subscribe("room");
  from.drain();
  ASSERT_TRUE(arrives(ann, to));
  other.publish("_private.ann", "psst");
  EXPECT_EQ(next_payload(mine), "psst");
  ann.publish("room", "moved");
  EXPECT_EQ(room.next(kWaitTimeout).value().speaker(), "ann");
  EXPECT_THAT(trouble.all(), IsEmpty());
}

TEST_F(Move, AFullReceiveBufferHoldsNothingUp) {
  Client client = Client::connect(from.url() + ',' + to.url(),
                                  {.connect_timeout = kPatientConnect, .receive_buffer = 0});
  Inbox inbox = client.subscribe("t");
  std::list<Counting> publishers;
  publishers.emplace_back("old", by_lines(from, "t")).await_more();
  publishers.emplace_back("new", by_lines(to, "t")).await_more();
  from.drain();
  ASSERT_TRUE(arrives(client, to));
  expect_each_once_in_order(inbox, finish_all(publishers));
}

TEST_F(Move, SubscriptionsMayComeAndGoMeanwhile) {
  Client client = connect();
  from.drain();
  ASSERT_TRUE(wait_until([&] {
    for (int i = 0; i < 20; ++i) {
      Inbox inbox = client.subscribe("t");
      client.publish("t", "own");
      EXPECT_EQ(next_payload(inbox), "own");
    }
    return client.broker().url == to.url();
  }));
  EXPECT_TRUE(from.comes_to_have_clients(0));
  EXPECT_TRUE(wait_until([&] { return to.figure("subscriptions") == 0; }));
  EXPECT_THAT(trouble.all(), IsEmpty());
}

TEST_F(Move, RepliesComeOnTheOldConnectionAndRespondersMove) {
  Client asker = connect();
  Client answerer = connect();
  Inbox requests = answerer.subscribe("slow");
  const Subscription echo =
      answerer.serve("echo", [](const Message& request) { return std::string(request.payload()); });
  auto reply = asker.request("slow", "?", {.timeout = kWaitTimeout});
  const Message request = requests.next(kWaitTimeout).value();

  from.drain();
  ASSERT_TRUE(wait_until([&] {
    EXPECT_EQ(asker.request("echo", "x", {.timeout = kWaitTimeout}).get().payload(), "x");
    return asker.broker().url == to.url() && answerer.broker().url == to.url();
  }));
  EXPECT_TRUE(from.comes_to_have_clients(1));
  answerer.reply(request, "late");
  EXPECT_EQ(reply.get().payload(), "late");
  EXPECT_TRUE(from.comes_to_have_clients(0));
  EXPECT_THAT(trouble.all(), IsEmpty());
}

TEST_F(Move, ItTriesAgainWhileALoadBalancerLeadsBack) {
  Proxy balancer(from.frame_port());
  Client client = connect(url_of(balancer.port()));
  Inbox inbox = client.subscribe("t");
  std::list<Counting> publishers;
  publishers.emplace_back("own", by_library(client, "t"));
  from.drain();
  LineClient watcher = script(from);
  const std::uint64_t before = counter(watcher, "connections_total");
  ASSERT_TRUE(wait_until([&] { return counter(watcher, "connections_total") >= before + 3; }));
  publishers.front().await_more();

  balancer.set_target(to.frame_port());
  EXPECT_TRUE(from.comes_to_have_clients(1));
  watcher.close();
  from.stop();
  expect_each_once_in_order(inbox, finish_all(publishers));
  EXPECT_THAT(trouble.all(), IsEmpty());
}

TEST_F(Move, AQueueInMemoryFollowsItsConsumerButATemporaryOneKeepsItsOwner) {
  Client consumer = connect();
  Client owner = connect();
  consumer.declare_queue("q", "t", {.memory = true});
  consumer.declare_queue("unread", "t", {.memory = true});
  JobInbox jobs = consumer.consume("q");
  owner.declare_queue("mine", "t", {.temporary = true});
  from.drain();
  ASSERT_TRUE(arrives(consumer, to));
  consumer.publish("t", "before");
  Job first = jobs.next(kWaitTimeout).value();
  EXPECT_EQ(first.payload(), "before");
  first.ack();
  EXPECT_EQ(owner.peek_queue("mine").size(), 1U);
  EXPECT_EQ(owner.broker().url, from.url());

  owner.close();
  from.stop(SIGINT);
  consumer.publish("t", "after");
  EXPECT_EQ(jobs.next(kWaitTimeout).value().payload(), "after");
  EXPECT_EQ(consumer.peek_queue("unread").size(), 2U);
}

TEST_F(Move, WhileValkeyStallsTheClientStaysAndMissesNothingSilently) {
  Client client = connect(from.url() + ',' + to.url(), 12s);
  Inbox inbox = client.subscribe("t");
  valkey.signal(SIGSTOP);
  from.drain();
  // It has subscribed on the new broker. Its publish then waits until it gives up.
  ASSERT_TRUE(wait_until([&] { return to.figure("subscriptions") == 1; }));
  by_lines(to, "t")({"new 0"});
  by_lines(from, "t")({"old 0"});
  client.publish("t", "own 0");
  client.flush();
  EXPECT_EQ(client.broker().url, from.url());

  valkey.signal(SIGCONT);
  ASSERT_TRUE(arrives(client, to));
  Strings heard;
  EXPECT_TRUE(wait_until([&] {
    while (const auto message = inbox.next(0ms)) heard.emplace_back(message->payload());
    return heard.size() == 3 || inbox.gaps() > 0;
  }));
  EXPECT_THAT(heard, testing::IsSubsetOf({"new 0", "old 0", "own 0"}));
}

TEST_F(Move, ABrokerThatDiesDuringTheCutLeavesAGap) {
  Client client = connect();
  const Inbox inbox = client.subscribe("t");
  valkey.signal(SIGSTOP);
  from.drain();
  ASSERT_TRUE(wait_until([&] { return to.figure("subscriptions") == 1; }));
  from.stop(SIGKILL);
  valkey.signal(SIGCONT);
  ASSERT_TRUE(arrives(client, to));
  EXPECT_GT(inbox.gaps(), 0U);
}

std::string step(const std::string& name, const FrameClient& other) {
  return "switchover { id: 9 token: 7 step: " + name +
         " other_broker: " + std::to_string(other.welcome().broker()) + " }";
}

TEST_F(Move, ACancelAfterTheCutReportsWhatWasLeftOut) {
  FrameClient old_side(from);
  FrameClient new_side(to);
  const std::string done = "result { id: 9 }";
  EXPECT_THAT(old_side.ask(step("LEAVE", new_side)), HasSubstr("syntax"));
  EXPECT_THAT(old_side.ask(step("CATCH_UP", new_side)), HasSubstr("syntax"));
  from.drain();
  ASSERT_TRUE(old_side.read().has_draining());
  EXPECT_THAT(old_side.ask(step("CUT", new_side)), HasSubstr("syntax"));
  EXPECT_THAT(old_side.ask(step("LEAVE", old_side)), HasSubstr("syntax"));
  old_side.subscribe(1, "t");
  EXPECT_EQ(old_side.ask(step("LEAVE", new_side)), done);
  EXPECT_EQ(new_side.ask(step("ARRIVE", old_side)), done);
  new_side.subscribe(1, "t");
  EXPECT_EQ(new_side.ask(step("CUT", old_side)), done);
  EXPECT_EQ(old_side.ask(step("CUT", new_side)), done);
  EXPECT_THAT(new_side.ask(step("ARRIVE", old_side)), HasSubstr("syntax"));

  by_lines(from, "t")({"after the cut"});
  EXPECT_EQ(new_side.read().delivery().batches(0).payloads(), "after the cut");
  EXPECT_EQ(old_side.ask(step("CANCEL", new_side)), "delivery { subscription: 1 gap: true }");
  EXPECT_EQ(describe(old_side.read()), done);
  by_lines(from, "t")({"after the cancel"});
  EXPECT_EQ(old_side.read().delivery().batches(0).payloads(), "after the cancel");
}

TEST_F(Move, AGapThatOnlyTheNewBrokerHasReportedIsNotSkipped) {
  Strings patient_flags = joining("1");
  patient_flags.insert(patient_flags.end(), {"--cluster-timeout", "10m"});
  const Member patient(patient_flags);
  ASSERT_TRUE(wait_until([&] {
    return script(patient).run("STATS cluster").size() == 3 &&
           script(to).run("STATS cluster").size() == 3;
  }));
  Client client = connect(patient.url() + ',' + to.url());
  const Inbox inbox = client.subscribe("t");
  from.stop(SIGKILL);
  to.process().wait_for_errors("has fallen silent");
  EXPECT_EQ(inbox.gaps(), 0U);
  patient.drain();
  ASSERT_TRUE(arrives(client, to));
  EXPECT_GT(inbox.gaps(), 0U);
}

TEST_F(Move, TheCommandHearsAllOfARollingRestart) {
  Process command({HOLLER_PATH, "--url", from.url() + ',' + to.url(), "sub", "t"});
  command.wait_for_errors("subscribed to t");
  const Member third(joining("1"));
  Counting publisher("p", by_lines(third, "t"));
  for (Member* broker : {&from, &to, &from, &to}) {
    publisher.await_more();
    broker->drain();
    ASSERT_TRUE(broker->comes_to_have_clients(0));
    broker->restart();
  }
  publisher.await_more();
  const int count = publisher.finish().second;
  command.wait_for_output("p " + std::to_string(count - 1) + '\n');
  std::istringstream output(command.output());
  int heard = 0;
  for (std::string line; std::getline(output, line); ++heard) {
    ASSERT_THAT(line, testing::EndsWith("p " + std::to_string(heard)));
  }
  EXPECT_EQ(heard, count);
  EXPECT_THAT(command.errors(), testing::Not(HasSubstr("missed")));
}

class MoveWithLocalTopics : public Move {
 protected:
  MoveWithLocalTopics() : Move({"--cluster-local", "local.#"}) {}
};

TEST_F(MoveWithLocalTopics, TheirSubscribersGetAGap) {
  Client client = connect();
  const Inbox shared = client.subscribe("shared");
  const Inbox all = client.subscribe("#");
  from.drain();
  ASSERT_TRUE(from.comes_to_have_clients(0));
  EXPECT_EQ(all.gaps(), 1U);
  EXPECT_EQ(shared.gaps(), 0U);
}

class MoveWithStore : public Move {
 protected:
  MoveWithStore()
      : Move({"--store", Postgres::shared().create_database(), "--cluster-timeout", "1m"}) {}

  // Until the result is closed, no broker can read the feed.
  postgres::Connection stall_store() const {
    postgres::Connection connection({.url = flags[1], .idle_timeout = 10min});
    connection.execute("LOCK TABLE history");
    return connection;
  }
};

TEST_F(MoveWithStore, HistoryIsNeitherMissedNorRepeated) {
  connect(to.url()).keep("t.kept", {.count = 1'000'000});
  std::list<Client> clients;
  std::list<Inbox> inboxes;
  for (const SubscribeOptions& start : {SubscribeOptions{}, {.last = 0}, {.after = 0}}) {
    for (int i = 0; i < 3; ++i) {
      inboxes.push_back(clients.emplace_back(connect()).subscribe("t.*", start));
    }
  }
  std::list<Counting> publishers;
  publishers.emplace_back("old", by_lines(from, "t.kept"));
  publishers.emplace_back("new", by_lines(to, "t.kept"));
  publishers.emplace_back("own", by_library(clients.front(), "t.kept"));
  publishers.emplace_back("live", by_lines(to, "t.live"));
  for (Counting& each : publishers) each.await_more();

  from.drain();
  for (const Client& client : clients) ASSERT_TRUE(arrives(client, to));
  const Counts published = finish_all(publishers);
  for (Inbox& inbox : inboxes) expect_each_once_in_order(inbox, published);
  EXPECT_THAT(trouble.all(), IsEmpty());
}

TEST_F(MoveWithStore, AStalledStoreDelaysTheMoveAndNothingElse) {
  Client client = connect();
  client.keep("kept", {.count = 10});
  Inbox inbox = client.subscribe("t");
  postgres::Connection stall = stall_store();
  from.drain();
  ASSERT_TRUE(to.comes_to_have_clients(1));
  std::list<Counting> publishers;
  publishers.emplace_back("new", by_lines(to, "t"));
  publishers.emplace_back("own", by_library(client, "t"));
  expect_each_once_in_order(inbox, finish_all(publishers));
  EXPECT_EQ(client.broker().url, from.url());

  stall.close();
  ASSERT_TRUE(arrives(client, to));
  EXPECT_EQ(inbox.gaps(), 0U);
}

TEST_F(MoveWithStore, WithoutHistoryAStalledStoreDoesNotDelayTheMove) {
  Client client = connect();
  Inbox inbox = client.subscribe("t");
  const postgres::Connection stall = stall_store();
  std::list<Counting> publishers;
  publishers.emplace_back("new", by_lines(to, "t"));
  from.drain();
  ASSERT_TRUE(arrives(client, to));
  expect_each_once_in_order(inbox, finish_all(publishers));
}

TEST_F(MoveWithStore, AReaderThatHasJoinedTheLiveMessagesNeedsNoHistoryToMove) {
  Client client = connect();
  client.keep("t", {.count = 10});
  Inbox inbox = client.subscribe("t", {.last = 0});
  client.publish("t", "kept");
  EXPECT_EQ(next_payload(inbox), "kept");
  client.forget("t");
  from.drain();
  ASSERT_TRUE(arrives(client, to));
  client.publish("t", "live");
  EXPECT_EQ(next_payload(inbox), "live");
  EXPECT_THAT(trouble.all(), IsEmpty());
}

TEST_F(MoveWithStore, AJobIsAcknowledgedWhileAnAttemptHangs) {
  Client client = connect();
  client.declare_queue("q", "t");
  JobInbox jobs = client.consume("q");
  const Inbox inbox = client.subscribe("other");
  client.publish("t", "job");
  holler::Job held = jobs.next(kWaitTimeout).value();
  valkey.signal(SIGSTOP);
  from.drain();
  EXPECT_TRUE(wait_until([&] { return to.figure("subscriptions") == 1; }));
  auto acknowledged = held.ack_confirmed();
  EXPECT_TRUE(wait_until([&] {
    return testing::Value(script(from).run("QUEUES"), testing::Contains(HasSubstr("held=0")));
  }));
  valkey.signal(SIGCONT);
  acknowledged.get();
  EXPECT_TRUE(arrives(client, to));
}

TEST_F(MoveWithStore, AConsumerKeepsItsWholePrefetchAndNoMore) {
  Client client = connect();
  client.declare_queue("q", "t");
  JobInbox jobs = client.consume("q", {.prefetch = 3});
  std::list<holler::Job> held;
  const auto take = [&] { held.push_back(jobs.next(kWaitTimeout).value()); };
  for (int i = 0; i < 2; ++i) client.publish("t", "old");
  take();
  take();
  from.drain();
  ASSERT_TRUE(arrives(client, to));
  for (int i = 0; i < 4; ++i) client.publish("t", "new");
  client.flush();
  for (std::size_t waiting = 3; waiting > 0; --waiting) {
    take();
    EXPECT_EQ(client.peek_queue("q").size(), waiting);
    held.front().ack_confirmed().get();
    held.pop_front();
  }
  EXPECT_TRUE(from.comes_to_have_clients(0));
  EXPECT_THAT(trouble.all(), IsEmpty());
}

TEST_F(MoveWithStore, IfTheNewConnectionBreaksOldJobsKeepTheirAttempt) {
  Proxy proxy(to.frame_port());
  Client client = connect(from.url() + ',' + url_of(proxy.port()));
  client.declare_queue("q", "t");
  JobInbox jobs = client.consume("q");
  client.publish("t", "long");
  const holler::Job held = jobs.next(kWaitTimeout).value();
  from.drain();
  ASSERT_TRUE(wait_until([&] { return client.broker().url != from.url(); }));
  proxy.cut();
  EXPECT_EQ(jobs.next(kWaitTimeout).value().attempt(), 1U);
}

TEST_F(MoveWithStore, HeldJobsAreSettledOnTheOldConnection) {
  Client client = connect();
  client.declare_queue("slow", "s");
  client.declare_queue("quick", "q");
  JobInbox slow = client.consume("slow");
  JobInbox quick = client.consume("quick");
  client.publish("s", "first");
  client.publish("s", "second");
  holler::Job held = slow.next(kWaitTimeout).value();

  from.drain();
  ASSERT_TRUE(arrives(client, to));
  client.publish("q", "meanwhile");
  quick.next(kWaitTimeout).value().ack_confirmed().get();
  EXPECT_FALSE(slow.next(0ms)) << "its prefetch is 1";
  EXPECT_TRUE(held.is_held());
  held.touch();
  client.publish("result", "done");
  held.ack_confirmed().get();

  EXPECT_TRUE(from.comes_to_have_clients(0));
  holler::Job next = slow.next(kWaitTimeout).value();
  EXPECT_EQ(next.payload(), "second");
  EXPECT_EQ(next.attempt(), 1U);
  EXPECT_THAT(trouble.all(), IsEmpty());
}

TEST_F(MoveWithStore, BusyWorkersRunEachJobOnce) {
  Client producer = connect(to.url());
  producer.declare_queue("q", "t");
  TextLog done;
  const auto work = [&](holler::Job job) {
    EXPECT_EQ(job.attempt(), 1U);
    done.add(job.payload());
    job.ack();
  };
  Client one = connect();
  Client two = connect();
  const Subscription single = one.consume("q", work);
  const Subscription many = two.consume("q", work, {.prefetch = 50});
  Counting publisher("p", by_library(producer, "t"));
  done.await(20);
  from.drain();
  ASSERT_TRUE(from.comes_to_have_clients(0));
  from.stop();
  publisher.await_more();
  const auto count = static_cast<std::size_t>(publisher.finish().second);
  const Strings runs = done.await(count);
  EXPECT_EQ(std::set(runs.begin(), runs.end()).size(), count);
  EXPECT_EQ(runs.size(), count);
  EXPECT_THAT(trouble.all(), IsEmpty());
}

TEST_F(MoveWithStore, AJobThatOutlastsTheDrainGoesBackWithItsAttempt) {
  Client client = connect();
  client.declare_queue("q", "t");
  JobInbox jobs = client.consume("q");
  client.publish("t", "long");
  holler::Job held = jobs.next(kWaitTimeout).value();
  from.drain();
  ASSERT_TRUE(arrives(client, to));
  from.stop();
  EXPECT_EQ(jobs.next(kWaitTimeout).value().attempt(), 1U);
  EXPECT_EQ(CODE_OF(held.ack_confirmed().get()), "no-job");
}

TEST_F(MoveWithStore, ClosingLeavesBothBrokersInGoodOrder) {
  Client client = connect();
  client.declare_queue("q", "t");
  JobInbox jobs = client.consume("q");
  client.publish("t", "long");
  const holler::Job held = jobs.next(kWaitTimeout).value();
  from.drain();
  ASSERT_TRUE(arrives(client, to));
  client.close();
  Client next = connect(to.url());
  EXPECT_EQ(next.consume("q").next(kWaitTimeout).value().attempt(), 1U);
}

TEST(NoMove, OutsideAClusterTheClientIsServedToTheEnd) {
  const Member first({});
  const Member second({});
  Client client = Client::connect(first.url() + ',' + second.url(), {.reconnect_delay = 1ms});
  Inbox inbox = client.subscribe("t");
  first.drain();
  for (int i = 0; i < 100; ++i) {
    client.publish("t", "here");
    EXPECT_EQ(next_payload(inbox), "here");
  }
  EXPECT_EQ(second.figure("connections_total"), 1U);
  EXPECT_THAT(FrameClient(second).ask("switchover { id: 1 other_broker: 1 }"), HasSubstr("gap"));
}

}  // namespace
}  // namespace holler::test
