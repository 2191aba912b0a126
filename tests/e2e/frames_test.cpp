// What each kind of frame does, and what becomes of input that is no frame.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <string>

#include "tests/e2e/conversation.h"
#include "tests/proto/sizes.h"
#include "tests/support/frame_client.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::string error(const std::string& code) { return "error { code: \"" + code + "\" }"; }
std::string failure(const std::string& code) { return "result { id: 1 " + error(code) + " }"; }
std::string goodbye(const std::string& code) { return "goodbye { code: \"" + code + "\" }"; }
std::string bytes_of(const std::string& text) {
  return delimited(client_frame(text).SerializeAsString());
}

std::string delivery(int subscription, const std::string& topic, const std::string& payload) {
  return "delivery { subscription: " + std::to_string(subscription) + " batches { topic: \"" +
         topic + "\" payloads: \"" + payload + "\" } }";
}

const std::string kConfirmed = "result { id: 1 }";

TEST(Frames, WelcomeHasTheLimits) {
  const Broker broker({"--max-payload", "1000", "--max-subscriptions", "2"});
  FrameClient client(broker);
  EXPECT_EQ(client.welcome().version(), "holler.v1");
  EXPECT_THAT(broker.log(), HasSubstr("hollerd " + client.welcome().release() + " listening"));
  EXPECT_GT(client.credit(), 0);
  EXPECT_EQ(as_text(client.welcome().limits()),
            "max_payload: 1000 max_frame: 1049576 max_values: 65536 max_headers: 16384 "
            "max_subscriptions: 2");

  client.subscribe(1, "a");
  client.subscribe(2, "b");
  EXPECT_EQ(client.ask("subscribe { id: 1 subscription: 3 pattern: 'c' }"), failure("limit"));
  const auto publish = [&](std::size_t payload, std::size_t header_value) {
    client.await_credit();
    return client.ask("publish { id: 1 batches { topic: 't' payloads: '" + repeated("p", payload) +
                      "' headers { name: 'n' value: '" + repeated("v", header_value) + "' } } }");
  };
  EXPECT_EQ(publish(1000, 16380), kConfirmed);
  EXPECT_THAT(publish(1001, 0), HasSubstr(error("too-long")));
  EXPECT_THAT(publish(0, 16381), HasSubstr(error("too-long")));
}

TEST(Frames, ABadHelloIsRefused) {
  const Broker broker;
  for (const auto& [hello, code] : std::map<std::string, std::string>{
           {"version: 'holler.v2'", "wrong-protocol"},
           {"version: 'holler.v1' name: '\\033[2J'", "syntax"},
           {"version: 'holler.v1' name: '" + repeated("n", 256) + "'", "syntax"},
           {"version: 'holler.v1' name: '" + repeated("n", 7168) + "'", "too-long"}}) {
    FrameClient client(frame_endpoint(broker));
    client.send("hello { " + hello + " }");
    EXPECT_EQ(client.read_to_end(), Lines{goodbye(code)}) << hello;
  }
}

TEST(Frames, FollowHelloAtOnceAndMayBeCutAnywhere) {
  const Broker broker;
  FrameClient client(frame_endpoint(broker));
  for (const char byte : bytes_of("hello { version: 'holler.v1' }") +
                             bytes_of("subscribe { id: 1 subscription: 1 pattern: 't' }")) {
    client.stream().send({&byte, 1});
    let_broker_read(broker);
  }
  EXPECT_THAT(client.sync(), ElementsAre(StartsWith("welcome"), kConfirmed));
}

TEST(Frames, BatchesArriveInOrderAndAreConfirmedOnRequest) {
  const Broker broker;
  auto lines = subscriber(broker, "#");
  FrameClient frames(broker);
  frames.subscribe(7, "a");
  FrameClient publisher(broker);
  publisher.send(
      "publish { batches { topic: 'a' payloads: 'onethree' sizes: [3, 0, 5] } "
      "batches { topic: 'b' } }");
  EXPECT_EQ(publisher.ask("publish { id: 1 batches { topic: 'a' payloads: 'last' } }"), kConfirmed);
  EXPECT_EQ(publisher.ask("publish { id: 1 }"), kConfirmed);

  EXPECT_EQ(lines.sync(), (Lines{"MESSAGE a one", "MESSAGE a ", "MESSAGE a three", "MESSAGE b ",
                                 "MESSAGE a last"}));
  std::string payloads;
  while (!payloads.ends_with("last")) {
    const v1::ServerFrame frame = frames.read();
    ASSERT_EQ(frame.delivery().subscription(), 7);
    for (const v1::Batch& batch : frame.delivery().batches()) payloads += batch.payloads();
  }
  EXPECT_EQ(payloads, "onethreelast");
}

TEST(Frames, RefusalsNameTheirMessagesAndSpareTheOthers) {
  const Broker broker({"--max-payload", "3"});
  auto reader = subscriber(broker, "#");
  FrameClient publisher(broker);
  const auto refusal = [](int first, int count, const std::string& code) {
    return "refusals { first: " + std::to_string(first) + " count: " + std::to_string(count) + " " +
           error(code) + " } ";
  };
  EXPECT_EQ(publisher.ask("publish { batches { topic: 't' payloads: 'alongb' sizes: [1, 4, 1] } "
                          "batches { topic: 't.*' payloads: 'xy' sizes: [1, 1] } "
                          "batches { topic: 't' headers { value: 'nameless' } } "
                          "batches { topic: 't' reply: 'a b' } "
                          "batches { topic: 't' payloads: 'c' } }"),
            "result { " + refusal(1, 1, "too-long") + refusal(3, 2, "bad-topic") +
                refusal(5, 1, "syntax") + refusal(6, 1, "bad-topic") + "}");
  EXPECT_EQ(reader.sync(), (Lines{"MESSAGE t a", "MESSAGE t b", "MESSAGE t c"}));
}

TEST(Frames, AnyNumberOfRefusalsFitsInAFrame) {
  const Broker broker({"--max-payload", "1"});
  FrameClient publisher(broker);
  // Bad topics and bad headers take turns, so that their refusals cannot be merged.
  for (const int distinct : {1100, 42'000}) {
    v1::ClientFrame frame;
    v1::Publish& publish = *frame.mutable_publish();
    for (int i = 0; i < distinct; ++i) {
      v1::Batch& batch = *publish.add_batches();
      if (i % 2 == 0) batch.add_headers();
      if (i % 2 == 1 && i < 1000) batch.set_topic(repeated("x", 250) + ".*");
    }
    const int alike = 64'000 - distinct * 3 / 2;
    add_sizes(*publish.add_batches(), alike, 0);
    publisher.await_credit();
    publisher.send(frame);

    const v1::ServerFrame answer = publisher.read();
    std::uint32_t refused = 0;
    for (const v1::Refusal& refusal : answer.result().refusals()) {
      ASSERT_EQ(refusal.first(), refused);
      refused += refusal.count();
    }
    EXPECT_EQ(refused, distinct + alike);
  }
}

TEST(Frames, AnyBytesAndHeadersCrossToLinesAndBack) {
  const Broker broker;
  auto lines = subscriber(broker, "t");
  FrameClient frames(broker);
  v1::ClientFrame frame = client_frame(
      "publish { batches { topic: 't' reply: 'back' headers { name: 'größe' value: '\\000\\377;' } "
      "headers { name: 'twice' } headers { name: 'twice' value: '2' } } }");
  v1::Batch& sent = *frame.mutable_publish()->mutable_batches(0);
  for (int byte = 0; byte < 256; ++byte) *sent.mutable_payloads() += static_cast<char>(byte);
  frames.send(frame);

  std::string line = lines.read_line();
  EXPECT_THAT(line, AllOf(HasSubstr(";reply=back"), HasSubstr(";h.gr%C3%B6%C3%9Fe=%00%FF%3B"),
                          HasSubstr(" t \\x00\\x01")));
  frames.subscribe(1, "t");
  lines.send(line.replace(0, "MESSAGE"s.size(), "PUBLISH") + "\n");
  const v1::ServerFrame received = frames.read();
  ASSERT_EQ(received.delivery().batches_size(), 1);
  EXPECT_EQ(as_text(received.delivery().batches(0)), as_text(sent));
}

TEST(Frames, TheLargestPayloadTravels) {
  const Broker broker;
  FrameClient reader(broker, "window: 1");
  reader.subscribe(1, "t");
  const std::string payload = repeated("0123456789abcde\n", 4 * kMiB / 16);
  v1::ClientFrame frame = client_frame("publish { batches { topic: 't' } }");
  frame.mutable_publish()->mutable_batches(0)->set_payloads(payload);
  FrameClient publisher(broker);
  publisher.send(frame);
  EXPECT_TRUE(reader.read().delivery().batches().at(0).payloads() == payload);
}

TEST(Frames, TheRoomIsOnlyForThoseWhoSubscribeToIt) {
  const Broker broker;
  auto person = chatter(broker);
  FrameClient program(broker);
  program.subscribe(1, "#");
  person.send("unheard\n");
  person.sync();
  EXPECT_EQ(program.sync(), Lines{});

  program.subscribe(2, "room");
  person.send("hello\n");
  EXPECT_THAT(describe(program.read()),
              testing::HasSubstr(
                  R"(subscription: 2 batches { topic: "room" payloads: "hello" speaker: "guest~)"));
  program.send("publish { batches { topic: 'room' payloads: 'hi+OK' sizes: [2, 3] } }");
  EXPECT_EQ(program.sync(), Lines{});
  EXPECT_EQ(person.sync(), (Lines{"hi", "SAY +OK"}));
}

TEST(Frames, EachSubscriptionGetsItsCopyUntilItHasEnded) {
  const Broker broker;
  auto publisher = chatter(broker);
  FrameClient client(broker);
  client.subscribe(1, "a.b");
  client.subscribe(2, "a.b");
  client.subscribe(3, "a.*");
  publisher.run("PUBLISH a.b x");
  EXPECT_THAT(client.sync(),
              testing::UnorderedElementsAre(delivery(1, "a.b", "x"), delivery(2, "a.b", "x"),
                                            delivery(3, "a.b", "x")));

  client.send("unsubscribe { id: 1 subscription: 1 }");
  EXPECT_EQ(client.sync(), (Lines{kConfirmed, "delivery { subscription: 1 ended: true }"}));
  client.subscribe(1, "other");
  publisher.run("PUBLISH a.b y");
  EXPECT_THAT(client.sync(),
              testing::UnorderedElementsAre(delivery(2, "a.b", "y"), delivery(3, "a.b", "y")));
  EXPECT_EQ(client.ask("unsubscribe { id: 1 subscription: 2 }"), kConfirmed);
}

TEST(Frames, ARefusedCommandLeavesTheConnectionOpen) {
  const Broker broker;
  FrameClient client(broker);
  client.subscribe(1, "t");
  for (const auto& [frame, code] : std::map<std::string, std::string>{
           {"subscribe { id: 1 subscription: 0 pattern: 'a' }", "syntax"},
           {"subscribe { id: 1 subscription: 1 pattern: 'a' }", "syntax"},
           {"subscribe { id: 1 subscription: 2 pattern: 'a*' }", "bad-topic"},
           {"subscribe { id: 1 subscription: 2 pattern: '_reply.#' }", "bad-topic"},
           {"unsubscribe { id: 1 subscription: 2 }", "not-subscribed"},
           {"list_topics { id: 1 filter: '..' }", "bad-topic"},
           {"request { id: 1 topic: '*' }", "bad-topic"},
           {"request { id: 1 topic: 'nobody' }", "no-responders"},
           {"request { id: 1 topic: 't' headers {} }", "syntax"},
           {"request { id: 1 topic: 't' timeout_ms: 86400001 }", "syntax"}}) {
    EXPECT_EQ(client.ask(frame), failure(code)) << frame;
  }
}

TEST(Frames, ListTopicsAndStatistics) {
  const Broker broker;
  auto other = subscriber(broker, "a.b");
  FrameClient client(broker);
  client.subscribe(1, "a.b");
  client.subscribe(2, "z");
  EXPECT_EQ(client.ask("list_topics { id: 1 }"),
            R"(result { id: 1 counts { name: "a.b" value: 2 } counts { name: "z" value: 1 } })");
  EXPECT_EQ(client.ask("list_topics { filter: '*' }"),
            R"(result { counts { name: "z" value: 1 } })");
  EXPECT_THAT(client.ask("get_stats {}"), HasSubstr(R"({ name: "subscriptions" value: 3 })"));
}

TEST(Frames, RequestsAreAnsweredInAnyOrderByEitherProtocol) {
  const Broker broker;
  auto responder = subscriber(broker, "ask");
  FrameClient client(broker);
  const auto reply_topic = [&](const std::string& request) {
    client.send("request { topic: 'ask' timeout_ms: 60000 " + request + " }");
    const std::string line = responder.read_line();
    const auto start = line.find("reply=") + "reply="s.size();
    return line.substr(start, line.find_first_of("; ", start) - start);
  };
  const std::string first = reply_topic("id: 1");
  const std::string second = reply_topic("id: 2");
  responder.send("PUBLISH;h.k=v;reply=more " + second + " two\nPUBLISH " + second +
                 " late\nPUBLISH " + first + " one\n");
  responder.sync();
  EXPECT_THAT(client.sync(), ElementsAre(R"(result { id: 2 reply { payload: "two" )"
                                         R"(headers { name: "k" value: "v" } reply: "more" } })",
                                         R"(result { id: 1 reply { payload: "one" } })"));
  EXPECT_EQ(client.ask("request { id: 1 topic: 'ask' timeout_ms: 20 }"), failure("timeout"));

  client.subscribe(1, "serve");
  const auto answer = [&] {
    const v1::Batch asked = client.read().delivery().batches().at(0);
    client.send("publish { batches { topic: '" + asked.reply() + "' payloads: 'to " +
                asked.payloads() + "' } }");
  };
  auto person = script(broker);
  person.send("REQUEST;timeout=1m serve a person\n");
  answer();
  EXPECT_EQ(person.read_line(), "REPLY to a person");
  client.send("request { id: 3 topic: 'serve' payload: 'itself' timeout_ms: 60000 }");
  answer();
  EXPECT_EQ(describe(client.read()), R"(result { id: 3 reply { payload: "to itself" } })");
}

TEST(Frames, AHalfCloseRunsWholeFramesAndDropsWaitingRequests) {
  const Broker broker;
  auto reader = subscriber(broker, "t");
  const std::string publish = bytes_of("publish { id: 1 batches { topic: 't' payloads: 'x' } }");
  FrameClient tidy(broker);
  tidy.send("request { id: 2 topic: 't' timeout_ms: 60000 }");
  tidy.stream().send(repeated(publish, 100));
  tidy.stream().half_close();
  EXPECT_EQ(tidy.read_to_end(), Lines(100, kConfirmed));
  EXPECT_EQ(reader.sync().size(), 101);

  FrameClient hasty(broker);
  hasty.stream().send(publish + publish.substr(0, publish.size() - 1));
  hasty.stream().half_close();
  EXPECT_EQ(hasty.read_to_end(), (Lines{kConfirmed, goodbye("syntax")}));
  EXPECT_EQ(reader.sync(), Lines{"MESSAGE t x"});
}

TEST(Frames, ABadFrameEndsTheConnectionAndNothingOfItIsRun) {
  const Broker broker;
  auto reader = subscriber(broker, "#");
  const std::string good = "publish { batches { topic: 't' } ";
  v1::ClientFrame crowded = client_frame(good + "}");
  add_sizes(*crowded.mutable_publish()->mutable_batches(0), 65'536, 0);
  for (const auto& [bytes, code] : std::map<std::string, std::string>{
           {delimited(""), "syntax"},
           {delimited("\x0a\x05\x12"), "syntax"},
           {delimited("\xc2\x3e\x00"s), "syntax"},                 // An unknown kind.
           {delimited("\x0a\x05\x12\x03\x0a\x01\xff"), "syntax"},  // A topic that is no UTF-8.
           {bytes_of("hello { version: 'holler.v1' }"), "syntax"},
           {bytes_of(good + "batches { topic: 't' payloads: 'abc' sizes: [1, 1] } }"), "syntax"},
           {bytes_of(good + "batches { payloads: 'a' sizes: [4294967295, 2] } }"), "syntax"},
           {"\x81\x80\xc0\x08", "too-long"},  // Only the size: 17 MiB and a byte.
           {"\x80\x80\x80\x80\x80", "too-long"},
           {delimited(crowded.SerializeAsString()), "too-long"}}) {
    SCOPED_TRACE(testing::PrintToString(bytes.substr(0, 40)));
    FrameClient client(broker);
    client.stream().send(bytes + bytes_of(good + "}"));
    EXPECT_EQ(client.read_to_end(), Lines{goodbye(code)});
    EXPECT_EQ(reader.sync(), Lines{});
  }
  EXPECT_THAT(broker.log(), testing::Not(HasSubstr("UTF-8")));
}

TEST(Frames, AnUnfinishedFrameCostsOnlyWhatHasArrived) {
  const Broker broker;
  auto monitor = script(broker);
  FrameClient client(broker);
  client.stream().send("\x80\x80\xc0\x02" + repeated("x", 1000));
  EXPECT_TRUE(wait_until([&] { return counter(monitor, "memory_input") == 1000; }));
  client.stream().reset();
  EXPECT_TRUE(wait_until([&] { return counter(monitor, "memory_input") == 0; }));
}

TEST(FramePort, TellsAnyoneElseWhereTheLinesGo) {
  const Broker broker;
  for (const auto* opening :
       {"", "\r\n", "hello\r\n", "GET / HTTP/1.1\r\n", "\xff\xfb\x1f", "\x16\x03\x01"}) {
    LineClient stranger(frame_endpoint(broker));
    stranger.send(opening);
    EXPECT_THAT(stranger.read_to_end(),
                ElementsAre(AllOf(StartsWith("-ERR wrong-protocol "),
                                  HasSubstr("port " + std::to_string(broker.port())))));
  }
  Process telnet({"telnet", broker.endpoint().host, std::to_string(broker.frame_port())},
                 {.terminal = true});
  telnet.wait_for_output("Escape character");
  telnet.write("help\n");
  telnet.wait_for_output("telnet to port " + std::to_string(broker.port()));
}

TEST(FramePort, IsNamedToFramesOnTheLinePort) {
  const Broker broker;
  auto listener = chatter(broker);
  // These names make the first byte a CR, a letter, DEL and IAC.
  for (const std::size_t name_size : {0U, 50U, 112U, 238U}) {
    LineClient lost(broker.endpoint());
    lost.send(bytes_of("hello { version: 'holler.v1' name: '" + repeated("n", name_size) + "' }"));
    EXPECT_THAT(lost.read_to_end(),
                ElementsAre(AllOf(StartsWith("-ERR wrong-protocol "),
                                  HasSubstr("port " + std::to_string(broker.frame_port())))));
  }
  EXPECT_EQ(listener.sync(), Lines{});
}

TEST(FramePort, FollowsItsFlags) {
  Broker first;
  const std::string port = std::to_string(first.frame_port());
  Process rival(hollerd({"--port", "0", "--frame-port", port}));
  EXPECT_EQ(rival.wait(), 1);
  EXPECT_THAT(rival.errors(), AllOf(HasSubstr(port), HasSubstr("--frame-port")));
  EXPECT_EQ(Broker({"--frame-port", "OFF"}).frame_port(), 0);
  EXPECT_EQ(Process(hollerd({"--port", "off", "--frame-port", "off", "--http-port", "off"})).wait(),
            1);
  EXPECT_EQ(Process(hollerd({"--port", "65535"})).wait(), 1);

  const Endpoint endpoint = frame_endpoint(first);
  first.stop();
  const Process alone(hollerd({"--port", "off", "--frame-port", port, "--http-port", "off"}));
  alone.wait_for_errors("frames on");
  EXPECT_THAT(FrameClient(endpoint).ask("hello { version: 'holler.v1' }"), StartsWith("welcome"));
}

// Another test may take either port first, so this tries until it has both.
TEST(FramePort, IsTheOneAfterTheLinePortByDefault) {
  EXPECT_TRUE(wait_until([] {
    const int port = Broker().port();
    Process broker(hollerd({"--port", std::to_string(port)}));
    const auto is_up = [&] { return broker.errors().find("telnet") != std::string::npos; };
    if (!wait_until([&] { return is_up() || !broker.running(); }) || !is_up()) return false;
    EXPECT_THAT(broker.errors(), HasSubstr("frames on 127.0.0.1:" + std::to_string(port + 1)));
    return true;
  }));
}

TEST(Frames, ThePythonExampleTalksToALineClient) {
  const Broker broker;
  auto person = subscriber(broker, "greetings.*");
  const std::string generated = testing::TempDir() + "holler-" + std::to_string(::getpid());
  std::filesystem::create_directory(generated);
  const std::string proto = SOURCE_DIR "/proto";
  Process protoc(
      {"protoc", "--proto_path=" + proto, "--python_out=" + generated, "holler/v1/frames.proto"});
  EXPECT_EQ(protoc.wait(), 0) << protoc.errors();

  Process python({PYTHON_PATH, proto + "/examples/client.py", broker.endpoint().host,
                  std::to_string(broker.frame_port())},
                 {.environment = {{"PYTHONPATH", generated}}});
  python.wait_for_output("world\n");
  std::filesystem::remove_all(generated);
  EXPECT_EQ(person.sync(),
            (Lines{"MESSAGE greetings.python hello", "MESSAGE greetings.python world"}));
  // More than its window.
  const std::string payload = repeated("x", 100 * kKiB);
  person.send(repeated("PUBLISH greetings.line " + payload + "\n", 5) +
              "PUBLISH greetings.line bye\n");
  EXPECT_EQ(python.wait(), 0) << python.errors();
  EXPECT_TRUE(python.output() == "greetings.python: hello\ngreetings.python: world\n" +
                                     repeated("greetings.line: " + payload + "\n", 5) +
                                     "greetings.line: bye\n");
}

}  // namespace
}  // namespace holler::test
