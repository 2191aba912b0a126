// AMQP frame by frame: what real clients cannot be made to send, and where it meets the rest.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>

#include "tests/e2e/conversation.h"
#include "tests/e2e/guarded_broker.h"
#include "tests/e2e/worker.h"
#include "tests/support/amqp_client.h"
#include "tests/support/certificates.h"
#include "tests/support/http_client.h"
#include "tests/support/wait.h"

namespace holler::amqp {
namespace {

using test::AmqpClient;
using test::Broker;
using testing::HasSubstr;
using testing::StartsWith;

std::vector<std::string> with_amqp(std::vector<std::string> flags = {}) {
  flags.insert(flags.end(), {"--amqp-port", "0"});
  return flags;
}

std::string raw_frame(FrameType type, ChannelId channel, std::string_view payload) {
  std::string bytes;
  append_frame(bytes, type, channel, [&](Writer&) { bytes.append(payload); });
  return bytes;
}

// The method and the header of a message, and none of its body.
std::string start_of_message(std::uint64_t body_size, ChannelId channel = 1) {
  std::string header;
  Writer writer(header);
  writer.fields(make_method_id(kBasicClass, 0), body_size, std::uint16_t{0});
  return AmqpClient::frame(BasicPublish(), channel) +
         raw_frame(FrameType::kHeader, channel, header);
}

std::string refusal_of(const Broker& broker, const test::AmqpLogin& login) {
  try {
    const AmqpClient client(broker, login);
  } catch (const test::AmqpClosed& closed) {
    return closed.what();
  }
  return "none";
}

std::uint32_t jobs_in(AmqpClient& client, std::string_view queue, ChannelId channel = 1) {
  return client.ask<QueueDeclareOk>(QueueDeclare{.queue = queue, .passive = true}, channel)
      .message_count;
}

// Returns how many acks that took.
std::size_t read_confirms(AmqpClient& client, std::uint64_t from, std::uint64_t last) {
  std::size_t acks = 0;
  for (std::uint64_t next = from; next <= last; ++acks) {
    const auto ack = client.read<BasicAck>();
    EXPECT_TRUE(ack.multiple ? ack.delivery_tag > next : ack.delivery_tag == next);
    EXPECT_LE(ack.delivery_tag, last);
    next = ack.delivery_tag + 1;
  }
  return acks;
}

TEST(Amqp, ThePortIsOffUnlessGiven) { EXPECT_EQ(Broker().amqp_port(), 0); }

TEST(Amqp, ClientsAtTheWrongPortAreToldSo) {
  const Broker broker(with_amqp());
  for (const std::string& opening : {std::string("hi\n"), std::string("AMQP\0\1\0\0", 8)}) {
    test::LineClient stray(AmqpClient::endpoint_of(broker));
    stray.send(opening);
    EXPECT_EQ(stray.read_bytes(kProtocolHeader.size()), kProtocolHeader);
    EXPECT_TRUE(stray.at_end());
  }
  test::LineClient stray(broker.endpoint());
  stray.send(kProtocolHeader);
  EXPECT_THAT(stray.read_to_end().back(),
              HasSubstr("AMQP goes to port " + std::to_string(broker.amqp_port())));
}

TEST(Amqp, TheHandshakeChecksWhatItIsGiven) {
  const test::GuardedBroker broker(test::user_table("one", "max_connections = 1"), with_amqp());
  const AmqpClient first(*broker, {.user = "one"});
  EXPECT_THAT(refusal_of(*broker, {.user = "one"}), StartsWith("connection 530 NOT_ALLOWED"));
  EXPECT_THAT(refusal_of(*broker, {.user = "root", .virtual_host = "shop"}),
              StartsWith("connection 530 NOT_ALLOWED - access to vhost"));
  EXPECT_THAT(refusal_of(*broker, {.user = "root", .frame_max = 4095}),
              StartsWith("connection 530"));
  EXPECT_THAT(refusal_of(*broker, {.user = "", .password = ""}), StartsWith("connection 403"));
  EXPECT_THAT(refusal_of(*broker, {.user = "root", .password = "guess"}),
              StartsWith("connection 403 ACCESS_REFUSED"));
}

TEST(Amqp, NothingRunsBeforeTheLoginWhichHasADeadline) {
  const Broker broker(with_amqp({"--login-timeout", "200ms"}));
  for (const std::string& rest : {AmqpClient::frame(ChannelOpen()),
                                  AmqpClient::frame(ConnectionOpen{"/"}, 0), std::string()}) {
    test::LineClient client(AmqpClient::endpoint_of(broker));
    client.send(std::string(kProtocolHeader) + rest);
    std::string heard;
    while (!client.at_end()) heard += client.read_bytes(1);
    EXPECT_THAT(heard, HasSubstr(rest.empty() ? "the handshake took" : "COMMAND_INVALID"));
  }
}

TEST(Amqp, MalformedInputEndsTheConnectionWithItsCode) {
  const Broker broker(with_amqp());
  std::string deep;
  for (int depth = 0; depth < 1000; ++depth) deep = TableWriter().table("", deep).bytes();
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"501", std::string("\1\0\1\xff\xff\xff\xff", 7)},
      {"501", std::string("\3\0\1\0\0\0\0!", 8)},
      {"501", raw_frame(FrameType::kMethod, 1, std::string("\0\x3c\0\x28\0", 5))},
      {"501", AmqpClient::frame(QueueDeclare{.arguments = deep})},
      {"501", start_of_message(1) + raw_frame(FrameType::kBody, 1, "xx")},
      {"503", raw_frame(FrameType::kMethod, 1, "")},
      {"503", AmqpClient::frame(ExchangeDeclare{.exchange = "x", .type = "x-consistent-hash"})},
      {"504", AmqpClient::frame(ChannelOpen())},
      {"504", AmqpClient::frame(BasicQos(), 2)},
      {"505", raw_frame(FrameType::kBody, 1, "x")},
      {"505", start_of_message(1) + AmqpClient::frame(BasicQos())},
      {"530", AmqpClient::frame(ChannelOpen(), 2048)},
      {"540", AmqpClient::frame(BasicPublish{.immediate = true})},
      {"540", AmqpClient::frame(BasicQos{.prefetch_size = 1})},
      {"540", AmqpClient::frame(BasicRecover())},
      {"540", AmqpClient::frame(ChannelFlow())}};
  for (const auto& [code, bytes] : cases) {
    AmqpClient client(broker);
    client.socket().send(bytes);
    EXPECT_THAT(client.read_close(), StartsWith("connection " + code));
    client.socket().half_close();
    EXPECT_TRUE(client.socket().at_end());
  }
}

TEST(Amqp, AMistakeClosesOnlyItsChannel) {
  const Broker broker(with_amqp({"--max-payload", "1KiB"}));
  const auto declaring = [](const TableWriter& arguments) {
    return AmqpClient::frame(QueueDeclare{.queue = "q", .arguments = arguments.bytes()});
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"message size 1025", start_of_message(1025)},
      {"message size", start_of_message(UINT64_MAX) + raw_frame(FrameType::kBody, 1, "x")},
      {"user_id", AmqpClient::message({}, "", {.user_id = "root"})},
      {"invalid expiration", AmqpClient::message({}, "", {.expiration = "soon"})},
      {"fast reply", AmqpClient::message({}, "", {.reply_to = "amq.rabbitmq.reply-to"})},
      {"unknown delivery tag 7", AmqpClient::frame(BasicAck{7})},
      {"invalid arg 'x-queue-type'", declaring(TableWriter().text("x-queue-type", "stream"))},
      {"invalid arg 'x-message-ttl'", declaring(TableWriter().integer("x-message-ttl", -1))},
      {"invalid arg 'x-single", declaring(TableWriter().text("x-single-active-consumer", "yes"))}};
  AmqpClient client(broker);
  for (const auto& [text, bytes] : cases) {
    client.socket().send(bytes);
    EXPECT_THAT(client.read_close(), StartsWith("channel 406 PRECONDITION_FAILED - " + text));
  }
}

TEST(Amqp, WhatFollowsAFailureIsNotRun) {
  const Broker broker(with_amqp());
  AmqpClient client(broker);
  client.ask<QueueDeclareOk>(QueueDeclare{.queue = "q"});
  client.socket().send(AmqpClient::message({.routing_key = "q"}, "kept") +
                       AmqpClient::message({.exchange = "missing"}, "") +
                       AmqpClient::frame(QueueDelete{.queue = "q", .no_wait = true}) +
                       AmqpClient::message({.routing_key = "q"}, "dropped"));
  EXPECT_THAT(client.read_close(), StartsWith("channel 404 NOT_FOUND"));
  EXPECT_EQ(jobs_in(client, "q"), 1U);
}

TEST(Amqp, AWholeConversationMayBeSentAtOnce) {
  const Broker broker(with_amqp());
  AmqpClient client(broker);
  const std::string body(400'000, 'x');  // More than is set aside for a channel that waits.
  client.socket().send(
      AmqpClient::frame(QueueDeclare{.queue = "q", .durable = true, .no_wait = true}) +
      AmqpClient::frame(QueueBind{.exchange = "amq.topic", .routing_key = "t", .no_wait = true}) +
      AmqpClient::message({.exchange = "amq.topic", .routing_key = "t"}, body) +
      AmqpClient::frame(ChannelClose()) + AmqpClient::frame(ChannelOpen()) +
      AmqpClient::message({.routing_key = "q"}, "last") + AmqpClient::frame(ConnectionClose(), 0));
  client.socket().half_close();
  client.read<ChannelCloseOk>();
  client.read<ChannelOpenOk>();
  client.read<ConnectionCloseOk>();

  AmqpClient reader(broker, {.frame_max = 4096});
  reader.ask<BasicConsumeOk>(BasicConsume{.queue = "q"});
  EXPECT_TRUE(reader.read_delivery().body == body);
  EXPECT_EQ(reader.read_delivery().body, "last");
}

TEST(Amqp, ConfirmsComeInOrderTogetherAndAfterReturns) {
  const Broker broker(with_amqp());
  AmqpClient client(broker);
  const std::string limit =
      TableWriter().integer("x-max-length", 500).text("x-overflow", "reject-publish").bytes();
  client.ask<QueueDeclareOk>(QueueDeclare{.queue = "q", .arguments = limit});
  client.ask<ConfirmSelectOk>(ConfirmSelect());
  std::string burst;
  for (int i = 0; i < 500; ++i) {
    burst += AmqpClient::message({.routing_key = "q"}, "stored");
    burst += AmqpClient::message({.exchange = "amq.topic", .routing_key = "t"}, "only live");
  }
  client.socket().send(burst);
  EXPECT_LT(read_confirms(client, 1, 1000), 500U);

  std::uint64_t number = 1000;
  for (const char* exchange : {"", "amq.topic"}) {
    client.socket().send(AmqpClient::message({0, exchange, "nowhere", true}, "back"));
    EXPECT_EQ(client.read<BasicReturn>().reply_code, 312);
    EXPECT_EQ(client.read_content().body, "back");
    EXPECT_EQ(client.read<BasicAck>().delivery_tag, ++number);
  }
  client.publish("", "q", "one too many");
  EXPECT_EQ(client.read<BasicNack>().delivery_tag, ++number);

  AmqpClient unconfirmed(broker);
  unconfirmed.publish("", "q", "one too many");
  EXPECT_THAT(unconfirmed.read_close(), StartsWith("channel 406"));
}

TEST(Amqp, JobsGoBackWhenTheirChannelOrConnectionEnds) {
  const Broker broker(with_amqp());
  AmqpClient client(broker);
  client.ask<QueueDeclareOk>(QueueDeclare{.queue = "q"});
  client.publish("", "q", "first");
  client.publish("", "q", "second");
  EXPECT_FALSE(client.ask<BasicGetOk>(BasicGet()).redelivered);
  client.read_content();
  client.ask<ConnectionCloseOk>(ConnectionClose(), 0);

  AmqpClient next(broker);
  EXPECT_TRUE(next.ask<BasicGetOk>(BasicGet{.queue = "q"}).redelivered);
  EXPECT_EQ(next.read_content().body, "first");
  EXPECT_FALSE(next.ask<BasicGetOk>(BasicGet{.queue = "q"}).redelivered);
  next.read_content();
  next.socket().send(AmqpClient::frame(BasicAck{1}) + AmqpClient::frame(BasicAck{1}));
  next.read_close();
  EXPECT_TRUE(next.ask<BasicGetOk>(BasicGet{.queue = "q", .no_ack = true}).redelivered);
  EXPECT_EQ(next.read_content().body, "second");
  next.ask<BasicGetEmpty>(BasicGet{.queue = "q"});
}

TEST(Amqp, DirectRepliesCrossConnectionsAndProtocols) {
  const Broker broker(with_amqp());
  AmqpClient caller(broker);
  AmqpClient server(broker);
  auto telnet = test::script(broker);
  server.subscribe("ask.amqp");
  telnet.run("SUBSCRIBE ask.telnet");
  caller.ask<BasicConsumeOk>(BasicConsume{.queue = "amq.rabbitmq.reply-to", .no_ack = true});

  caller.publish("amq.topic", "ask.amqp", "?", {.reply_to = "amq.rabbitmq.reply-to"});
  const std::string_view address = server.read_delivery().properties.reply_to.value();
  const Properties properties{.priority = 3, .correlation_id = "7", .user_id = "guest"};
  for (const char* body : {"one", "two"}) server.publish("", address, body, properties);
  EXPECT_EQ(caller.read_delivery().properties, properties);
  EXPECT_EQ(caller.read_delivery().body, "two");

  caller.publish("amq.topic", "ask.telnet", "?",
                 {.correlation_id = "8", .reply_to = "amq.rabbitmq.reply-to"});
  const test::Job question(telnet.read_line());
  EXPECT_EQ(question.attributes.at("h.correlation-id"), "8");
  telnet.send("PUBLISH;h.correlation-id=8 " + question.attributes.at("reply") + " three\n");
  EXPECT_EQ(caller.read_delivery().properties, Properties{.correlation_id = "8"});

  telnet.send("REQUEST ask.amqp ?\n");
  server.publish("", server.read_delivery().properties.reply_to.value(), "four");
  EXPECT_THAT(telnet.read_line(), testing::EndsWith(" four"));
}

TEST(Amqp, ASlowSubscriberBlocksThePublisherAndLosesNothing) {
  const Broker broker(with_amqp({"--max-backlog", "1MiB"}));
  test::LineClient reader(broker.endpoint(), 4096);
  reader.run("SUBSCRIBE t");
  AmqpClient client(broker);
  constexpr int kCount = 200;
  auto sending = std::async(std::launch::async, [&] {
    const std::string message =
        AmqpClient::message({0, "amq.topic", "t"}, std::string(60'000, 'x'));
    for (int i = 0; i < kCount; ++i) client.socket().send(message);
  });
  client.read<ConnectionBlocked>();
  for (int i = 0; i < kCount; ++i) ASSERT_GT(reader.read_line().size(), 60'000U);
  sending.get();
  client.read<ConnectionUnblocked>();
}

TEST(Amqp, FullMemoryBlocksThePublisherAndLosesNothing) {
  const Broker broker(with_amqp({"--max-memory", "32MiB", "--max-payload", "64KiB"}));
  AmqpClient client(broker);
  client.ask<QueueDeclareOk>(QueueDeclare{.queue = "q"});
  constexpr int kCount = 100;
  auto sending = std::async(std::launch::async, [&] {
    for (int i = 0; i < kCount; ++i) {
      client.publish("", "q", std::to_string(i) + std::string(60'000, ' '));
    }
  });
  EXPECT_THAT(client.read<ConnectionBlocked>().reason, HasSubstr("memory"));
  AmqpClient reader(broker);
  reader.ask<BasicConsumeOk>(BasicConsume{.queue = "q", .no_ack = true});
  for (int i = 0; i < kCount; ++i) ASSERT_EQ(std::stoi(reader.read_delivery().body), i);
  sending.get();
  client.read<ConnectionUnblocked>();
}

// Fills the memory for queues, and goes on sending until the connection breaks.
std::future<void> overfill(AmqpClient& client) {
  client.ask<QueueDeclareOk>(QueueDeclare{.queue = "q", .exclusive = true});
  auto sending = std::async(std::launch::async, [&client] {
    const std::string message = AmqpClient::message({0, "", "q"}, std::string(60'000, 'x'));
    while (client.socket().try_send(message)) {
    }
  });
  client.read<ConnectionBlocked>();
  return sending;
}

TEST(Amqp, ABlockedClientThatDiesGivesItsRoomBack) {
  const Broker broker(with_amqp({"--max-memory", "32MiB", "--max-payload", "64KiB"}));
  AmqpClient client(broker);
  const auto sending = overfill(client);
  client.socket().interrupt();
  sending.wait();
  client.socket().reset();
  auto monitor = test::script(broker);
  EXPECT_TRUE(test::wait_until([&] { return monitor.run("QUEUES").empty(); }));
}

TEST(Amqp, ABlockedClientIsToldOfAShutdown) {
  Broker broker(with_amqp({"--max-memory", "32MiB", "--max-payload", "64KiB"}));
  AmqpClient client(broker);
  const auto sending = overfill(client);
  const auto stopping = std::async(std::launch::async, [&] { broker.stop(); });
  EXPECT_THAT(client.read_close(),
              testing::AllOf(HasSubstr("shutting-down"), HasSubstr("not stored before the close")));
  client.socket().interrupt();
  sending.wait();
  client.socket().reset();
  stopping.wait();
}

TEST(Amqp, UnfinishedBodiesCountTowardMemory) {
  const Broker broker(with_amqp({"--max-memory", "32MiB", "--max-payload", "256KiB"}));
  AmqpClient client(broker);
  constexpr ChannelId kLast = 50;
  for (ChannelId channel = 2; channel <= kLast; ++channel) {
    client.ask<ChannelOpenOk>(ChannelOpen(), channel);
  }
  for (ChannelId channel = 1; channel <= kLast; ++channel) {
    client.socket().try_send(start_of_message(200'000, channel) +
                             raw_frame(FrameType::kBody, channel, std::string(100'000, 'x')));
  }
  EXPECT_THAT(client.read_close(), HasSubstr("memory for unfinished input"));
}

TEST(Amqp, ChannelsCountTowardMemory) {
  const Broker broker(with_amqp({"--max-memory", "32MiB", "--max-payload", "256KiB"}));
  auto monitor = test::script(broker);
  std::string opens;
  for (ChannelId channel = 2; channel <= 2047; ++channel) {
    opens += AmqpClient::frame(ChannelOpen(), channel);
  }
  std::list<AmqpClient> clients;
  const auto fill = [&] {
    while (clients.size() < 8) {
      clients.emplace_back(broker).socket().send(opens);
      for (int i = 2; i <= 2047; ++i) clients.back().read<ChannelOpenOk>();
    }
  };
  EXPECT_THAT(fill, testing::ThrowsMessage<test::AmqpClosed>(HasSubstr("no more channels")));
  clients.clear();
  EXPECT_TRUE(
      test::wait_until([&] { return test::counter(monitor, "memory_subscriptions") == 0; }));
}

TEST(Amqp, ASilentClientGetsHeartbeatsAndIsThenCutOff) {
  const Broker broker(with_amqp());
  AmqpClient client(broker, {.heartbeat = 1});
  EXPECT_EQ(client.read_frame().type, FrameType::kHeartbeat);
  EXPECT_THAT(client.read_close(), StartsWith("connection 320 CONNECTION_FORCED - timeout"));
}

TEST(Amqp, ItIsListedAndToldOfAKickOrAShutdown) {
  Broker broker(with_amqp());
  AmqpClient kicked(broker, {.name = "till 7"});
  kicked.ask<QueueDeclareOk>(QueueDeclare{.queue = "a \"b\"\n\xff"});
  test::HttpClient http(broker);
  EXPECT_EQ(http.get("/v1/queues").status, 200);
  EXPECT_EQ(test::script(broker).run("QUEUES").size(), 1U);
  const std::string listing = http.get("/v1/connections").body;
  EXPECT_THAT(listing, HasSubstr("\"amqp\""));
  const std::size_t row = listing.rfind('{', listing.find("till 7"));
  const std::size_t digits = listing.find_first_of("0123456789", listing.find("\"id\"", row));
  http.ask("DELETE", "/v1/connections/" + std::to_string(std::stoull(listing.substr(digits))));
  EXPECT_THAT(kicked.read_close(), StartsWith("connection 320 CONNECTION_FORCED"));
  kicked.socket().close();
  http.socket().close();

  AmqpClient staying(broker);
  auto stopping = std::async(std::launch::async, [&] { broker.stop(); });
  EXPECT_THAT(staying.read_close(), StartsWith("connection 320 CONNECTION_FORCED - shutting-down"));
  staying.socket().close();
  stopping.get();
}

TEST(Amqp, RightsHoldOnEveryRouteAndCanBeRevoked) {
  const std::string producer = test::user_table("producer", "publish = ['billing.#']");
  test::GuardedBroker broker(producer + test::user_table("worker", "queues = ['billing.#']"),
                             with_amqp());
  AmqpClient root(*broker, {.user = "root"});
  root.ask<QueueDeclareOk>(QueueDeclare{.queue = "billing.q"});
  root.ask<QueueDeclareOk>(QueueDeclare{.queue = "secret"});
  root.ask<QueueBindOk>(QueueBind{.exchange = "amq.direct", .routing_key = "billing.x"});

  AmqpClient client(*broker, {.user = "producer"});
  for (const std::string& bytes : {AmqpClient::message({0, "", "secret"}, ""),
                                   AmqpClient::message({0, "amq.direct", "billing.x"}, ""),
                                   AmqpClient::message({0, "amq.topic", "secret"}, ""),
                                   AmqpClient::frame(BasicGet{.queue = "billing.q"})}) {
    client.socket().send(bytes);
    EXPECT_THAT(client.read_close(), StartsWith("channel 403 ACCESS_REFUSED"));
  }
  EXPECT_EQ(jobs_in(root, "secret"), 0U);

  AmqpClient worker(*broker, {.user = "worker"});
  worker.ask<BasicConsumeOk>(BasicConsume{.queue = "billing.q", .consumer_tag = "mine"});
  client.publish("", "billing.q", "allowed", {.user_id = "producer"});
  EXPECT_EQ(worker.read_delivery().body, "allowed");
  broker.reload(test::user_table("worker", ""));
  EXPECT_EQ(worker.read<BasicCancel>().consumer_tag, "mine");
  EXPECT_THAT(client.read_close(), StartsWith("connection 320 CONNECTION_FORCED - auth"));
}

TEST(Amqp, ItSpeaksTls) {
  test::Certificates authority;
  const auto server = authority.server();
  const Broker broker(
      with_amqp({"--tls-certificate", server.certificate, "--tls-key", server.key}));
  ASSERT_TRUE(AmqpClient::endpoint_of(broker).tls);
  AmqpClient client(broker);
  client.subscribe("t");
  const std::string body(300'000, 'x');
  client.publish("amq.topic", "t", body);
  EXPECT_TRUE(client.read_delivery().body == body);
}

}  // namespace
}  // namespace holler::amqp
