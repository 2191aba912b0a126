// Real brokers, joined by a real server.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>

#include "broker/cluster/entry.h"
#include "broker/cluster/peers.h"
#include "broker/cluster/sequence_tracker.h"
#include "tests/client/proxy.h"
#include "tests/e2e/conversation.h"
#include "tests/e2e/guarded_broker.h"
#include "tests/e2e/protocol_client.h"
#include "tests/e2e/raw_websocket.h"
#include "tests/e2e/worker.h"
#include "tests/support/amqp_client.h"
#include "tests/support/certificates.h"
#include "tests/support/frame_client.h"
#include "tests/support/http_client.h"
#include "tests/support/postgres.h"
#include "tests/support/valkey.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;
using Flags = std::vector<std::string>;

Flags joining(const std::string& url, Flags flags = {}) {
  flags.insert(flags.end(), {"--cluster", url, "--amqp-port", "0"});
  return flags;
}

Flags four_threads(Flags flags = {}) {
  flags.insert(flags.end(), {"--threads", "4"});
  return flags;
}

std::string url_of(const Proxy& proxy) {
  return "redis://127.0.0.1:" + std::to_string(proxy.port());
}

std::uint64_t figure(const Broker& broker, const std::string& name) {
  LineClient client = script(broker);
  return counter(client, name);
}

std::size_t brokers_known_to(const Broker& broker) {
  LineClient client = script(broker);
  client.send("STATS cluster\n");
  return static_cast<std::size_t>(std::ranges::count_if(
      client.sync(), [](const std::string& line) { return line.starts_with("+INFO"); }));
}

bool becomes_connected(const Broker& broker, bool connected = true) {
  return wait_until([&] { return figure(broker, "cluster_connected") == (connected ? 1U : 0U); });
}

std::string numbered(int from, int to, std::size_t padding = 0) {
  std::string lines;
  for (int number = from; number < to; ++number) {
    lines += "PUBLISH t " + std::to_string(number) + " " + std::string(padding, 'x') + "\n";
  }
  return lines;
}

void publish(LineClient& client, const std::string& lines) {
  client.send(lines);
  EXPECT_THAT(client.sync(), IsEmpty());
}

struct Heard {
  int messages = 0;
  int gaps = 0;
};

// Reads numbered() from 0 up to `to`. Any hole must have a notice in its place.
Heard hear(LineClient& reader, int to, int next = 0) {
  Heard heard;
  for (bool told = false; next < to;) {
    const std::string line = reader.read_line();
    if (line.starts_with("NOTICE gap t ")) {
      told = true;
      ++heard.gaps;
      continue;
    }
    const int number = line.starts_with("MESSAGE t ") ? std::stoi(line.substr(10, 12)) : -1;
    if (number < next || (number > next && !told)) {
      throw std::runtime_error("expected " + std::to_string(next) + ": " + line.substr(0, 100));
    }
    next = number + 1;
    told = false;
    ++heard.messages;
  }
  return heard;
}

TEST(Bridge, EveryProtocolHearsEveryOtherOnAnyBroker) {
  const Valkey valkey;
  const GuardedBroker one("", joining(valkey.url()));
  const GuardedBroker two("", joining(valkey.url(), four_threads()));
  const GuardedBroker three("", joining(valkey.url()));
  std::vector<std::unique_ptr<ProtocolClient>> listeners;
  for (const Broker* broker : {&*one, &*two, &*three}) {
    for (const ProtocolUnderTest& protocol : all_protocols()) {
      listeners.push_back(protocol.connect(*broker, {"root"}));
      ASSERT_EQ(listeners.back()->act(ProtocolClient::Action::kSubscribe, "orders.*"), "ok");
    }
  }
  for (const Broker* broker : {&*one, &*two}) {
    for (const ProtocolUnderTest& from : all_protocols()) {
      from.connect(*broker, {"root"})->say("orders." + from.name, "zwölf Pizzen");
      for (const auto& listener : listeners) {
        EXPECT_EQ(listener->hear(), "orders." + from.name + " trace=7 zwölf Pizzen");
      }
    }
  }
  LineClient speaker(one->endpoint());
  LineClient hearer(two->endpoint());
  for (LineClient* client : {&speaker, &hearer}) client->run("AUTH root secret");
  speaker.send("hello\n");
  EXPECT_EQ(hearer.read_line(), "hello");
  hearer.send("hello to you\n");
  EXPECT_EQ(speaker.read_line(), "hello to you");
}

TEST(Bridge, RepliesFindTheirBroker) {
  const Valkey valkey;
  const Broker one(joining(valkey.url(), four_threads()));
  const Broker two(joining(valkey.url(), four_threads()));
  LineClient server = subscriber(two, "time");
  for (std::size_t thread = 0; thread < kMostThreads; ++thread) {
    LineClient caller = script(one);
    caller.send("REQUEST time now?\n");
    server.send("PUBLISH " + Job(server.read_line()).attributes.at("reply") + " noon\n");
    EXPECT_THAT(caller.read_line(), EndsWith(" noon"));
  }
  EXPECT_EQ(code(script(one).ask("REQUEST;timeout=20ms nobody ?")), "-ERR timeout");

  AmqpClient answerer(two);
  AmqpClient caller(one);
  answerer.subscribe("ask");
  caller.ask<amqp::BasicConsumeOk>(
      amqp::BasicConsume{.queue = "amq.rabbitmq.reply-to", .no_ack = true});
  caller.publish("amq.topic", "ask", "?", {.reply_to = "amq.rabbitmq.reply-to", .app_id = "shop"});
  const amqp::Properties asked = answerer.read_delivery().properties;
  EXPECT_EQ(asked.app_id, "shop");
  const amqp::Properties properties{.priority = 3, .correlation_id = "7"};
  answerer.publish("", asked.reply_to.value_or(""), "!", properties);
  EXPECT_EQ(caller.read_delivery().properties, properties);
}

TEST(Bridge, LocalPatternsCrossInNeitherDirection) {
  const Valkey valkey;
  const Broker one(joining(valkey.url(), {"--cluster-local", "Mine.#, room"}));
  const Broker two(joining(valkey.url()));
  for (const auto& [from, to] : {std::pair(&one, &two), std::pair(&two, &one)}) {
    LineClient near = subscriber(*from, "#");
    LineClient far = subscriber(*to, "#");
    script(*from).send("PUBLISH Mine.a 1\nPUBLISH mine.a 2\n");
    EXPECT_EQ(near.read_line(), "MESSAGE Mine.a 1");
    EXPECT_EQ(far.read_line(), "MESSAGE mine.a 2");
  }
  EXPECT_EQ(code(script(one).ask("REQUEST Mine.b ?")), "-ERR no-responders");
}

TEST(Bridge, FeedsQueuesInMemoryAndRefusesDurableOnes) {
  const Valkey valkey;
  const Broker one(joining(valkey.url()));
  const Broker two(joining(valkey.url(), four_threads()));
  for (const char* command : {"QUEUE q t", "KEEP t"}) {
    EXPECT_THAT(script(two).ask(command), AllOf(StartsWith("-ERR storage"), HasSubstr("--store")));
  }
  Worker worker(two, "QUEUE;memory q t\nQUEUE;memory;max=1 small t");
  LineClient publisher = script(one);
  publish(publisher, "PUBLISH;id=a t low\nPUBLISH;id=a t low\n");
  EXPECT_EQ(code(publisher.ask("PUBLISH t refused")), "-ERR queue-full");
  worker.must("DROP small");
  publish(publisher, "PUBLISH;priority=9 t high\n");
  worker.must("CONSUME q");
  EXPECT_THAT(worker.finish(2), ElementsAre("high/1", "low/1"));

  // What reaches a topic through other exchanges crosses too.
  AmqpClient client(one);
  client.ask<amqp::ExchangeDeclareOk>(amqp::ExchangeDeclare{.exchange = "x", .type = "fanout"});
  client.ask<amqp::ExchangeBindOk>(amqp::ExchangeBind{.destination = "amq.topic", .source = "x"});
  client.publish("x", "t", "routed");
  EXPECT_THAT(worker.finish(1), ElementsAre("routed/1"));
}

TEST(Bridge, OnlyTheBrokerThatTakesAPublishStoresIt) {
  const Valkey valkey;
  const Flags store{"--store", Postgres::shared().create_database()};
  const Broker one(joining(valkey.url(), store));
  const Broker two(joining(valkey.url(), store));
  Worker worker(two, "QUEUE shared t\nQUEUE;memory own t");
  Worker(one).must("PUBLISH t once");
  worker.await_counts("own", "waiting=1 delayed=0 held=0");
  EXPECT_EQ(worker.counts("shared"), "waiting=1 delayed=0 held=0");
}

TEST(Bridge, APublisherNeedsTheRightToAQueueOnAnotherBroker) {
  const Valkey valkey;
  const std::string users =
      user_table("ann", "publish = ['t.*']") + user_table("bob", "publish = ['t.*', 'behind']");
  const GuardedBroker one(users, joining(valkey.url()));
  const GuardedBroker two(users, joining(valkey.url()));
  AmqpClient owner(*two, {.user = "root"});
  owner.ask<amqp::ExchangeDeclareOk>(amqp::ExchangeDeclare{.exchange = "x", .type = "fanout"});
  owner.ask<amqp::ExchangeBindOk>(
      amqp::ExchangeBind{.destination = "x", .source = "amq.topic", .routing_key = "t.*"});
  owner.ask<amqp::QueueDeclareOk>(amqp::QueueDeclare{.queue = "behind", .exclusive = true});
  owner.ask<amqp::QueueBindOk>(amqp::QueueBind{.queue = "behind", .exchange = "x"});
  const auto publish_as = [&](const std::string& user) {
    LineClient client(one->endpoint());
    client.run("AUTH " + user + " secret");
    return code(client.ask("PUBLISH t.live hello"));
  };
  EXPECT_EQ(publish_as("ann"), "-ERR denied");
  EXPECT_EQ(publish_as("bob"), "+OK");
  EXPECT_EQ(owner.ask<amqp::QueueDeclareOk>(amqp::QueueDeclare{.queue = "behind", .passive = true})
                .message_count,
            1U);
}

TEST(Bridge, SlowsAPublisherAndFlushesAtAStop) {
  const Valkey valkey;
  Broker one(joining(valkey.url(), {"--cluster-timeout", "1m", "--max-memory", "128MiB"}));
  const Broker two(joining(valkey.url(), four_threads()));
  LineClient reader = subscriber(two, "t");
  valkey.signal(SIGSTOP);
  auto sending = std::async(std::launch::async, [&] {
    LineClient publisher = script(one);
    publish(publisher, numbered(0, 1200, 10'000));
  });
  EXPECT_TRUE(wait_until([&] { return figure(one, "paused_publishers") == 1; }));
  EXPECT_LT(figure(one, "messages_in"), 600U);
  valkey.signal(SIGCONT);
  EXPECT_EQ(hear(reader, 1200).gaps, 0);
  sending.get();

  // Valkey may not have confirmed the flood yet, and that would count toward the next pause.
  LineClient publisher = script(one);
  publish(publisher, numbered(1200, 1201));
  EXPECT_EQ(hear(reader, 1201, 1200).gaps, 0);

  valkey.signal(SIGSTOP);
  // Under the level that pauses, even if the buffers that hold it are twice its size.
  publish(publisher, numbered(1201, 1350, 10'000));
  one.process().signal(SIGTERM);
  publisher.read_to_end();
  publisher.close();
  valkey.signal(SIGCONT);
  EXPECT_EQ(hear(reader, 1350, 1201).gaps, 0);
  one.stop();
}

TEST(Bridge, ABrokerThatDiesWithConfirmedMessagesIsAGap) {
  const Valkey valkey;
  Proxy proxy(valkey.port());
  Broker one(joining(url_of(proxy)));
  const Broker two(joining(valkey.url(), four_threads()));
  LineClient reader = subscriber(two, "t");
  LineClient publisher = script(one);
  publish(publisher, numbered(0, 10));
  EXPECT_EQ(hear(reader, 10).gaps, 0);
  proxy.set_silent(true);
  publish(publisher, numbered(10, 3000));
  one.stop(SIGKILL);
  EXPECT_THAT(reader.read_line(), StartsWith("NOTICE gap t "));
  two.process().wait_for_errors("has fallen silent");
}

TEST(Bridge, AnOrderlyStopIsNoGapAndABrokerThatWasCutOffIsWatchedAgain) {
  const Valkey valkey;
  Proxy proxy(valkey.port());
  const Broker watcher(joining(valkey.url()));
  Broker stopped(joining(valkey.url()));
  Broker cut_off(joining(url_of(proxy)));
  LineClient reader = subscriber(watcher, "t");
  LineClient publisher = script(cut_off);
  EXPECT_TRUE(wait_until([&] { return brokers_known_to(watcher) == 3; }));
  // The goodbye must also follow a connection that has just broken.
  valkey.run({"CLIENT", "KILL", "TYPE", "normal"});
  stopped.stop();
  EXPECT_TRUE(wait_until([&] { return brokers_known_to(watcher) == 2; }));

  proxy.set_down(true);
  proxy.cut();
  publish(publisher, numbered(0, 10));
  EXPECT_THAT(reader.read_line(), StartsWith("NOTICE gap t "));
  proxy.set_down(false);
  EXPECT_EQ(hear(reader, 10).messages, 10);

  cut_off.stop(SIGKILL);
  EXPECT_THAT(reader.read_line(), StartsWith("NOTICE gap t "));
  EXPECT_EQ(figure(watcher, "cluster_gaps"), 2U);

  // It might have confirmed more after that gap, so its death is another for new subscribers.
  LineClient late = subscriber(watcher, "t");
  cut_off.restart();
  EXPECT_THAT(late.read_line(), StartsWith("NOTICE gap t "));
}

TEST(Bridge, ResetsOfTheLinkDoNotPutOffTheGap) {
  const Valkey valkey;
  const Broker watcher(joining(valkey.url()));
  Broker killed(joining(valkey.url()));
  ASSERT_TRUE(wait_until([&] { return brokers_known_to(watcher) == 2; }));
  killed.stop(SIGKILL);
  std::uint64_t last_reset = 0;
  EXPECT_TRUE(wait_until([&] {
    // Every other second.
    if (const std::uint64_t now = figure(watcher, "uptime_seconds") / 2;
        std::exchange(last_reset, now) != now) {
      valkey.run({"CLIENT", "KILL", "TYPE", "normal"});
    }
    return figure(watcher, "cluster_gaps") == 1;
  }));
}

TEST(Peers, AreWatchedFromTheirFirstEntryAndOnlyALaterNamesakeReplacesOne) {
  using std::chrono::seconds;
  const cluster::Peers::Clock::time_point start{std::chrono::hours(1)};
  cluster::Peers peers;
  EXPECT_TRUE(peers.on_other_entry(7, start));
  peers.on_heartbeat({.id = 1, .name = "a"}, start);
  peers.on_heartbeat({.id = 2, .name = "a"}, start);
  EXPECT_FALSE(peers.on_other_entry(2, start + seconds(5)));
  const auto named = [](const char* name) {
    return testing::Field(&session::BrokerStatus::name, name);
  };
  EXPECT_THAT(peers.mark_silent(start + seconds(1)), ElementsAre(named("a"), named("")));
  EXPECT_THAT(peers.mark_silent(start + seconds(2)), IsEmpty());
  EXPECT_FALSE(peers.forget_dead(start + seconds(5)));

  peers.on_heartbeat({.id = 3, .name = "a"}, start + seconds(6));
  EXPECT_TRUE(peers.forget_dead(start + seconds(6)));
  EXPECT_EQ(peers.list().size(), 2U);
  peers.restart_clocks(start + seconds(60));
  EXPECT_THAT(peers.mark_silent(start + seconds(59)), IsEmpty());
  peers.restart_clocks(start + seconds(62));
  peers.on_other_entry(3, start + seconds(63));
  EXPECT_THAT(peers.mark_silent(start + seconds(61)), ElementsAre(named("a")));
  peers.on_other_entry(2, start + seconds(64));
  EXPECT_TRUE(peers.has_overdue(start + seconds(2))) << "a silent one owes its second gap";
  EXPECT_TRUE(peers.forget_dead(start + std::chrono::minutes(11)));
  EXPECT_EQ(peers.list().size(), 2U);
}

TEST(Bridge, NamesAPolicyThatWouldEvictTheStream) {
  const Valkey evicting({"--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"});
  EXPECT_THAT(Broker(joining(evicting.url())).log(),
              AllOf(HasSubstr("allkeys-lru"), HasSubstr("noeviction"), HasSubstr("joined")));
  const Valkey unlimited({"--maxmemory-policy", "allkeys-lru"});
  EXPECT_THAT(Broker(joining(unlimited.url())).log(), Not(HasSubstr("noeviction")));
}

TEST(Bridge, ASilentLinkIsFoundAndCostsNothing) {
  const Valkey valkey;
  Proxy proxy(valkey.port());
  const Broker one(joining(url_of(proxy), four_threads({"--cluster-timeout", "600ms"})));
  const Broker two(joining(valkey.url()));
  ASSERT_TRUE(becomes_connected(one));
  LineClient near = subscriber(one, "t");
  LineClient far = subscriber(two, "t");
  LineClient back = subscriber(one, "back");
  LineClient publisher = script(one);

  proxy.set_silent(true);
  publish(publisher, numbered(0, 100));
  script(two).send("PUBLISH back missed you\n");
  ASSERT_TRUE(becomes_connected(one, false));
  const HttpAnswer health = HttpClient(one).get("/healthz");
  EXPECT_EQ(health.status, 200);
  EXPECT_THAT(health.body, HasSubstr(R"("cluster_connected":false)"));
  publish(publisher, numbered(100, 200));
  EXPECT_EQ(hear(near, 200).gaps, 0);
  proxy.cut();
  proxy.set_silent(false);
  EXPECT_EQ(hear(far, 200).gaps, 0);
  EXPECT_EQ(back.read_line(), "MESSAGE back missed you");
}

TEST(Bridge, LinksThatBreakUnderLoadCostNoMessageAndRepeatNone) {
  const Valkey valkey;
  const Broker one(joining(valkey.url(), four_threads()));
  const Broker two(joining(valkey.url()));
  LineClient reader = subscriber(two, "t");
  LineClient publisher = script(one);
  std::atomic<bool> enough = false;
  auto breaking = std::async(std::launch::async, [&] {
    for (int kills = 0; kills < 3 && becomes_connected(one); ++kills) {
      valkey.run({"CLIENT", "KILL", "TYPE", "normal"});
    }
    enough = true;
  });
  for (int number = 0; !enough; number += 2000) {
    publish(publisher, numbered(number, number + 2000, 200));
    ASSERT_EQ(hear(reader, number + 2000, number).gaps, 0);
  }
  breaking.get();
}

TEST(Bridge, ARepeatedEntryIsDroppedAndAMissingOrDamagedOneIsAGap) {
  const Valkey valkey;
  // The sender of these entries must not count as silent meanwhile.
  const Broker broker(joining(valkey.url(), {"--max-payload", "4MiB", "--cluster-timeout", "1m"}));
  LineClient reader = subscriber(broker, "t");
  LineClient server({"127.0.0.1", valkey.port()});
  const auto append = [&](std::uint64_t number, std::string_view topic, std::string_view payload) {
    const core::Message message{payload};
    cluster::EntryWriter writer;
    writer.add({.topic = topic, .messages = {&message, 1}});
    const cluster::OutgoingEntry outgoing = writer.take().at(0);
    server.send("*7\r\n");
    for (const std::string& word :
         Lines{"XADD", "holler:stream", "*", "d", outgoing.description({42, number}), "p",
               outgoing.payloads}) {
      server.send("$" + std::to_string(word.size()) + "\r\n" + word + "\r\n");
    }
  };
  const auto expect_gap = [&] { EXPECT_THAT(reader.read_line(), StartsWith("NOTICE gap t ")); };
  for (const std::uint64_t number : {5U, 6U, 5U, 6U, 7U}) {
    append(number, "t", std::to_string(number) + " ");
  }
  EXPECT_EQ(hear(reader, 8, 5).gaps, 0);
  append(9, "t", "9 ");
  EXPECT_EQ(hear(reader, 10, 8).gaps, 1);
  append(10, "t\n+OK", "");
  expect_gap();
  append(11, "t", std::string(6 * kMiB, 'x'));
  expect_gap();
  valkey.run({"XADD", "holler:stream", "*", "something", "else"});
  expect_gap();
  append(11, "t", "two\nlines");
  EXPECT_THAT(reader.read_line(), EndsWith(R"( t two\nlines)"));
  valkey.run({"DEL", "holler:stream"});
  expect_gap();
  EXPECT_EQ(figure(broker, "cluster_gaps"), 5U);
}

TEST(Bridge, SurvivesRestartsOfTheServer) {
  Valkey valkey;
  const Broker one(joining(valkey.url()));
  const Broker two(joining(valkey.url(), four_threads({"--cluster-local", "mine.#"})));
  LineClient reader = subscriber(two, "t");
  LineClient unconcerned = subscriber(two, "mine.a");
  LineClient room = chatter(two);
  FrameClient frames(two);
  frames.subscribe(5, "u");
  HttpClient events(two);
  events.follow("u");
  RawWebSocket socket(two);
  socket.stream().send(RawWebSocket::frame("SUBSCRIBE u"));
  ASSERT_EQ(code(socket.read()), "+OK");
  Process command(
      {HOLLER_PATH, "--url", "holler://127.0.0.1:" + std::to_string(two.frame_port()), "sub", "u"});
  command.wait_for_errors("subscribed to u");
  LineClient publisher = script(one);
  publish(publisher, numbered(0, 10));
  hear(reader, 10);

  valkey.save_and_stop();
  publish(publisher, numbered(10, 20));
  valkey.start();
  EXPECT_EQ(hear(reader, 20, 10).messages, 10);

  // Back to what was saved then.
  valkey.kill();
  ASSERT_TRUE(becomes_connected(one, false) && becomes_connected(two, false));
  publish(publisher, numbered(20, 21));
  valkey.start();
  ASSERT_TRUE(becomes_connected(one) && becomes_connected(two));
  publish(publisher, numbered(21, 22));
  hear(reader, 22, 20);

  valkey.kill();
  valkey.lose_data();
  ASSERT_TRUE(becomes_connected(one, false));
  publish(publisher, numbered(22, 30));
  valkey.start();
  const Heard heard = hear(reader, 30, 22);
  EXPECT_GE(heard.gaps, 1);
  EXPECT_EQ(heard.messages, 8);

  EXPECT_THAT(describe(frames.read()), AllOf(HasSubstr("subscription: 5"), HasSubstr("gap: true")));
  EXPECT_EQ(events.next_event().value_or(ServerEvent()).name, "gap");
  EXPECT_THAT(socket.read(), StartsWith("NOTICE gap u "));
  command.wait_for_errors("gap: ");
  EXPECT_THAT(room.sync(), IsEmpty());
  EXPECT_THAT(unconcerned.sync(), IsEmpty());
}

TEST(Bridge, WhatTheServerForgetsIsAGapThoughItsSenderIsGone) {
  Valkey valkey;
  Proxy proxy(valkey.port());
  Broker one(joining(valkey.url()));
  const Broker two(joining(url_of(proxy)));
  LineClient reader = subscriber(two, "t");
  proxy.set_down(true);
  proxy.cut();
  ASSERT_TRUE(becomes_connected(two, false));
  {
    LineClient publisher = script(one);
    publish(publisher, numbered(0, 1));
    ASSERT_TRUE(wait_until([&] {
      return valkey.run({"XRANGE", "holler:stream", "-", "+"}).find("\np\n0 ") != std::string::npos;
    }));
    valkey.run({"SAVE"});
    publish(publisher, numbered(1, 5));
  }
  one.stop();
  valkey.kill();
  valkey.start();
  const Broker three(joining(valkey.url()));
  LineClient publisher = script(three);
  publish(publisher, numbered(5, 6));
  proxy.set_down(false);
  const Heard heard = hear(reader, 6);
  EXPECT_EQ(heard.messages, 2);
  EXPECT_EQ(heard.gaps, 1);
}

TEST(Bridge, TheStreamIsCappedInBytesAndATrimmedCursorIsAGap) {
  const Valkey valkey;
  Proxy proxy(valkey.port());
  const Flags small{"--cluster-backlog", "1MiB", "--max-payload", "200KiB"};
  Broker one(joining(valkey.url(), small));
  const Broker two(joining(url_of(proxy), small));
  LineClient reader = subscriber(two, "t");
  proxy.set_down(true);
  proxy.cut();
  {
    LineClient publisher = script(one);
    publish(publisher, numbered(0, 1000) + numbered(1000, 1040, 150'000));
  }
  one.stop();
  EXPECT_LT(std::stoul(valkey.run({"MEMORY", "USAGE", "holler:stream", "SAMPLES", "0"})),
            3 * kMiB / 2);
  proxy.set_down(false);
  const Heard heard = hear(reader, 1040);
  EXPECT_GE(heard.gaps, 1);
  EXPECT_LT(heard.messages, 10);
}

TEST(Bridge, AServerWithLessMemoryThanTheCapStillServes) {
  const Valkey valkey({"--maxmemory", "4mb"});
  const Flags small{"--cluster-backlog", "8MiB", "--max-payload", "200KiB"};
  const Broker one(joining(valkey.url(), small));
  const Broker two(joining(valkey.url(), small));
  LineClient reader = subscriber(two, "t");
  LineClient publisher = script(one);
  for (int number = 0; number < 60; ++number) {
    publish(publisher, numbered(number, number + 1, 100'000));
    hear(reader, number + 1, number);
  }
  EXPECT_THAT(one.log() + two.log(), HasSubstr("out of memory"));
}

TEST(Bridge, ABrokerThatStartsAloneOverflowsAndBothSidesAreTold) {
  const Valkey valkey;
  Proxy proxy(valkey.port());
  proxy.set_down(true);
  const Broker two(joining(valkey.url()));
  const Broker one(joining(url_of(proxy), {"--max-memory", "8MiB", "--max-payload", "64KiB"}));
  LineClient far = subscriber(two, "t");
  LineClient early = subscriber(one, "u");
  LineClient publisher = script(one);
  publish(publisher, numbered(0, 200, 10'000));
  proxy.set_down(false);
  const Heard heard = hear(far, 200);
  EXPECT_EQ(heard.gaps, 1);
  EXPECT_LT(heard.messages, 50);
  EXPECT_THAT(early.read_line(), StartsWith("NOTICE gap u "));
}

TEST(Bridge, ASlowSubscriberMissesMessagesAloneAndAStalledOneIsCutOff) {
  const Valkey valkey;
  const Broker one(joining(valkey.url()));
  const Broker two(joining(valkey.url(), {"--max-backlog", "512KiB", "--max-stall", "1m"}));
  const Broker three(joining(valkey.url(), {"--max-backlog", "512KiB", "--max-stall", "100ms"}));
  LineClient slow = subscriber(two, "t");
  LineClient fast = subscriber(two, "t");
  LineClient stalled = subscriber(three, "t");
  LineClient publisher = script(one);
  for (int number = 0; number < 1000; number += 20) {
    publish(publisher, numbered(number, number + 20, 10'000));
    ASSERT_EQ(hear(fast, number + 20, number).gaps, 0);
  }
  EXPECT_LT(figure(two, "memory_backlog"), 3 * kMiB);
  int taken = 0;
  for (std::string line; !(line = slow.read_line()).starts_with("NOTICE gap t "); ++taken) {
    ASSERT_THAT(line.substr(0, 20), StartsWith("MESSAGE t " + std::to_string(taken) + " "));
  }
  EXPECT_LT(taken, 1000);
  publish(publisher, numbered(1000, 1001));
  EXPECT_EQ(hear(slow, 1001, 1000).gaps, 0);
  EXPECT_TRUE(wait_until([&] { return figure(three, "slow_consumers") == 1; }));
}

TEST(Bridge, LogsInOverTlsAndShowsNoPassword) {
  Certificates certificates;
  const auto [certificate, key] = certificates.server("DNS:localhost");
  const Valkey valkey({"--tls-cert-file",
                       certificate,
                       "--tls-key-file",
                       key,
                       "--tls-auth-clients",
                       "no",
                       "--requirepass",
                       "hush",
                       "--user",
                       "ann",
                       "on",
                       ">hush@/",
                       "~holler:*",
                       "+xadd",
                       "+xread",
                       "+xlen",
                       "+xtrim",
                       "+eval",
                       "+info",
                       "+memory|usage",
                       "+select"},
                      /*tls=*/true);
  const std::string address = "localhost:" + std::to_string(valkey.port()) + "/2";
  const Flags trusting{"--cluster-ca", certificates.ca()};
  const Broker one(joining("valkeys://:hush@" + address, trusting));
  const Broker two(joining("REDISS://ann:hush%40%2f@" + address, trusting));
  ASSERT_TRUE(becomes_connected(one) && becomes_connected(two));
  LineClient reader = subscriber(one, "t");
  LineClient publisher = script(two);
  publish(publisher, numbered(0, 100, 10'000));
  EXPECT_EQ(hear(reader, 100).messages, 100);

  for (const auto& [flags, reason] : std::vector<std::pair<Flags, std::string>>{
           {joining("valkeys://:hush2@" + address, trusting), "refused the login"},
           {joining("valkeys://:hush@" + address), "certificate is refused"},
           {joining("valkeys://:hush@" + valkey.address(), trusting), "address mismatch"}}) {
    const Broker refused(flags);
    refused.process().wait_for_errors(reason);
    EXPECT_EQ(figure(refused, "cluster_connected"), 0U);
    EXPECT_THAT(refused.log() + one.log(), Not(HasSubstr("hush")));
  }
  Process mistyped(hollerd({"--cluster", "http://:hush@" + address}));
  EXPECT_EQ(mistyped.wait(), 1);
  EXPECT_THAT(mistyped.errors(), AllOf(HasSubstr("valkey://"), Not(HasSubstr("hush"))));
}

TEST(ClusterUrl, IsReadAsPeopleWriteIt) {
  using cluster::ValkeyEndpoint;
  EXPECT_EQ(ValkeyEndpoint::parse("valkey://cache"), (ValkeyEndpoint{"cache", 6379}));
  EXPECT_EQ(ValkeyEndpoint::parse("Rediss://pw@[::1]:7/"),
            (ValkeyEndpoint{"::1", 7, true, "", "pw"}));
  EXPECT_EQ(ValkeyEndpoint::parse("redis://a:b:@/%25@h/3"),
            (ValkeyEndpoint{"h", 6379, false, "a", "b:@/%", 3}));
  for (const char* url :
       {"cache:6379", "valkey://", "valkey://h:0", "valkey://h:65536", "valkey://[::1",
        "valkey://::1", "valkey://a%z@h", "valkey://h/x", "valkey://h?a", "valkey://.h"}) {
    EXPECT_EQ(ValkeyEndpoint::parse(url), std::nullopt) << url;
  }
}

TEST(SequenceTracker, WaitsForAnEntryThatValkeyMayHaveRefused) {
  using enum cluster::SequenceTracker::Order;
  cluster::SequenceTracker senders;
  EXPECT_EQ(senders.check({.number = 1}), kNext);
  EXPECT_EQ(senders.check({.number = 3, .unconfirmed_before = 1}), kEarly);
  EXPECT_EQ(senders.check({.number = 2}), kNext);
  EXPECT_EQ(senders.check({.number = 3, .unconfirmed_before = 1}), kNext);
  // Valkey has confirmed the fourth, and then lost it.
  EXPECT_EQ(senders.check({.number = 5, .unconfirmed_before = 1}), kEarly);
  EXPECT_EQ(senders.check({.number = 6, .unconfirmed_before = 1}), kAfterGap);
}

TEST(SequenceTracker, ForgetsOnlySendersNotSeenRecently) {
  using enum cluster::SequenceTracker::Order;
  cluster::SequenceTracker senders;
  for (std::uint64_t number = 1; number < 30'000; ++number) {
    ASSERT_EQ(senders.check({.sender = 0, .number = number}), kNext);
    ASSERT_EQ(senders.check({.sender = number, .number = 7}), kNext);
    ASSERT_EQ(senders.check({.sender = 0, .number = number}), kDuplicate);
  }
  EXPECT_EQ(senders.check({.sender = 1, .number = 7}), kNext);
}

}  // namespace
}  // namespace holler::test
