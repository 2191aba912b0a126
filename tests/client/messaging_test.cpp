// Connecting, publishing, subscribing and asking, while all goes well.

#include <google/protobuf/wrappers.pb.h>

#include "holler/protobuf.h"
#include "tests/client/fixture.h"
#include "tests/client/proxy.h"
#include "tests/support/line_client.h"

namespace holler::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Connect = ClientTest;
using Publish = ClientTest;
using Request = ClientTest;

TEST_F(Connect, TakesTheFirstUrlThatAnswersAndLooksUpNames) {
  Proxy dead(broker.frame_port());
  dead.set_down(true);
  const std::string good = "holler://localhost:" + std::to_string(broker.frame_port());
  const auto client = Client::connect(url_of(dead.port()) + ", " + good);
  EXPECT_TRUE(client.is_connected());
  EXPECT_EQ(client.broker().url, good);
  EXPECT_EQ(client.broker().max_payload, 16U << 20U);
}

TEST_F(Connect, SaysWhyItCannot) {
  const Error line_port = error_of([&] { return Client::connect(url_of(broker.port())); });
  EXPECT_EQ(line_port.code(), "wrong-protocol");
  EXPECT_THAT(line_port.what(), HasSubstr(std::to_string(broker.frame_port())));

  Proxy mute(broker.frame_port());
  mute.set_silent(true);
  EXPECT_EQ(CODE_OF(Client::connect(url_of(mute.port()), {.connect_timeout = 50ms})),
            "unreachable");
  EXPECT_EQ(CODE_OF(connect({.name = "\xff"})), "syntax");

  mute.cut();
  broker.stop();
  EXPECT_THAT(error_of([&] { return connect(); }).what(), HasSubstr("Connection refused"));
}

TEST_F(Publish, CarriesAnyBytesWithHeadersAndAReplyTopic) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  const Headers headers{{"größe", bytes}, {"twice", "1"}, {"twice", ""}};
  std::optional<Message> message;
  {
    auto client = connect();
    auto inbox = client.subscribe("a.*");
    EXPECT_FALSE(inbox.next(0ms));
    client.publish("a.b", bytes, {.headers = headers, .reply_topic = "back"});
    message = inbox.next(Duration::max());
  }
  ASSERT_TRUE(message);
  EXPECT_EQ(message->topic(), "a.b");
  EXPECT_EQ(message->payload(), bytes);
  EXPECT_EQ(message->headers(), headers);
  EXPECT_EQ(message->header("twice"), "1");
  EXPECT_EQ(message->header("never"), std::nullopt);
  EXPECT_EQ(message->reply_topic(), "back");
}

TEST_F(Publish, KeepsOrderAcrossTopicsHeadersAndSizes) {
  auto client = connect(recording_options());
  auto inbox = client.subscribe("#");
  const auto topic = [](std::size_t i) { return "t" + std::to_string(i / 3 % 2); };
  const auto headers = [](std::size_t i) {
    return Headers(i / 5 % 3, {"h", std::to_string(i / 7)});
  };
  const auto payload = [&](std::size_t i) {
    return std::string(i == 900 ? client.broker().max_payload : i % 300, static_cast<char>(i));
  };
  for (std::size_t i = 0; i < 5000; ++i) client.publish(topic(i), payload(i), {headers(i)});
  for (std::size_t i = 0; i < 5000; ++i) {
    const Message message = inbox.next(kWaitTimeout).value();
    ASSERT_TRUE(message.topic() == topic(i) && message.headers() == headers(i) &&
                message.payload() == payload(i))
        << i;
  }
}

TEST_F(Publish, ManyEmptyMessagesAndHeadersStayWithinTheFrameLimits) {
  auto client = connect(recording_options());
  for (int i = 0; i < 150'000; ++i) client.publish("t", "");
  const PublishOptions crowded{Headers(4096, {"h", ""})};
  for (int i = 0; i < 20; ++i) client.publish(i % 2 == 0 ? "t" : "u", "", crowded);
  client.close();
  EXPECT_THAT(events.all(), ElementsAre("closed"));
}

TEST_F(Publish, BadInputThrowsAtTheCallAndSparesTheConnection) {
  testing::internal::CaptureStderr();
  auto client = connect(recording_options());
  auto inbox = client.subscribe("#");
  const BrokerInfo limits = client.broker();
  for (const char* topic : {"", "a b", "a.*", "\xff"}) {
    EXPECT_EQ(CODE_OF(client.publish(topic, "x")), "bad-topic");
    EXPECT_EQ(CODE_OF(client.request(topic, "x")), "bad-topic");
  }
  EXPECT_EQ(CODE_OF(client.publish("t", "x", {.reply_topic = "\xff"})), "bad-topic");
  EXPECT_EQ(CODE_OF(client.subscribe("\xff")), "bad-topic");
  EXPECT_EQ(CODE_OF(client.topics("\xff")), "bad-topic");
  EXPECT_THAT(error_of([&] { return client.subscribe("news*"); }).what(), HasSubstr("news.*"));
  EXPECT_EQ(CODE_OF(client.publish("t", "x", {{{"\xff", ""}}})), "syntax");
  EXPECT_EQ(CODE_OF(client.publish("t", std::string(limits.max_payload + 1, 'x'))), "too-long");
  EXPECT_EQ(CODE_OF(client.publish("t", "x", {{{"h", std::string(limits.max_headers - 3, 'x')}}})),
            "too-long");
  client.publish("t", "good", {{{"h", std::string(limits.max_headers - 4, 'x')}}});
  EXPECT_EQ(next_payload(inbox), "good");
  client.close();
  EXPECT_THAT(events.all(), ElementsAre("closed"));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(Publish, ReachesOnlyTheSubscriptionsMadeBeforeIt) {
  auto client = connect();
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 200; ++i) client.publish("t", std::string(1000, 'x'));
    auto inbox = client.subscribe("t");
    client.publish("t", "after");
    ASSERT_EQ(next_payload(inbox), "after");
  }
}

TEST_F(Publish, ProtobufMessagesNameTheirType) {
  using google::protobuf::Int32Value;
  auto client = connect(recording_options());
  TextLog got;
  auto typed = subscribe<Int32Value>(
      client, "t", [&](const Int32Value& number) { got.add(std::to_string(number.value())); });
  Int32Value number;
  number.set_value(7);
  publish(client, "t", google::protobuf::BoolValue());
  client.publish("t", "\xff");
  publish(client, "t", number);
  client.publish("t", number.SerializeAsString());
  client.close();
  EXPECT_THAT(got.all(), ElementsAre("7", "7"));
  EXPECT_THAT(errors.all(),
              ElementsAre("wrong-type: expected google.protobuf.Int32Value but got "
                          "google.protobuf.BoolValue",
                          "wrong-type: the payload is no google.protobuf.Int32Value"));
}

TEST_F(Request, EachGetsItsOwnAnswer) {
  auto server = connect();
  auto service = server.serve("echo", [](const Message& request) {
    return std::string(request.payload()).append(request.header("end").value_or(""));
  });
  auto client = connect();
  std::vector<Future<Message>> answers;
  answers.reserve(1000);
  for (int i = 0; i < 1000; ++i) {
    answers.push_back(client.request("echo", std::to_string(i), {kWaitTimeout, {{"end", "!"}}}));
  }
  for (std::size_t i = 0; i < answers.size(); ++i) {
    ASSERT_EQ(answers[i].get().payload(), std::to_string(i) + "!");
  }
  LineClient script(broker.endpoint());
  EXPECT_EQ(script.ask("REQUEST echo hi"), "REPLY hi");
}

TEST_F(Request, CanBeAnsweredLaterOrFail) {
  auto client = connect();
  auto inbox = client.subscribe("ask");
  const auto answer = client.request("ask", "?", {.timeout = Duration::max()});
  const Message question = inbox.next(kWaitTimeout).value();
  EXPECT_FALSE(answer.wait_for(1ms));
  client.reply(question, "yes", {{{"h", "v"}}});
  EXPECT_EQ(answer.get().header("h"), "v");

  EXPECT_EQ(CODE_OF(client.request("ask", "?", {.timeout = 20ms}).get()), "timeout");
  inbox.cancel();
  EXPECT_EQ(CODE_OF(client.request("ask", "?", {kWaitTimeout}).get()), "no-responders");
  EXPECT_EQ(CODE_OF(inbox.next(0ms)), "closed");
}

TEST_F(Request, TopicsAndStatsAreListed) {
  auto client = connect();
  auto first = client.subscribe("a.b");
  auto second = client.subscribe("a.b");
  auto other = client.subscribe("c");
  const Topics topics = client.topics("a.*");
  ASSERT_EQ(topics.patterns.size(), 1U);
  EXPECT_EQ(topics.patterns[0].name, "a.b");
  EXPECT_EQ(topics.patterns[0].value, 2U);
  other = {};
  EXPECT_EQ(client.topics().patterns.size(), 1U);
  EXPECT_THAT(client.stats(),
              testing::Contains(testing::AllOf(testing::Field(&Count::name, "connections"),
                                               testing::Field(&Count::value, 1))));
}

}  // namespace
}  // namespace holler::test
