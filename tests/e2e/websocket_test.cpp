// The line protocol over /ws: with Python's websockets, and frame by frame.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <string>
#include <vector>

#include "tests/e2e/conversation.h"
#include "tests/e2e/raw_websocket.h"
#include "tests/e2e/traffic.h"
#include "tests/support/certificates.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

using Ws = RawWebSocket;

void expect_chat_with_python(const Broker& broker, const std::string& scheme,
                             const std::string& ca) {
  auto telnet = chatter(broker);
  Process python({PYTHON_PATH, "-X", "utf8",
                  std::string(SOURCE_DIR) + "/tests/e2e/websocket_client.py",
                  scheme + "://127.0.0.1:" + std::to_string(broker.http_port()) + "/ws", ca});
  python.write("héllo\n");
  ASSERT_EQ(telnet.read_line(), "héllo") << python.errors();
  const std::string large = repeated("€", 100'000);
  telnet.send("caf\xe9\n" + large + "\nthat is all\n");
  python.wait_for_output("that is all\n");
  python.close_input();
  EXPECT_EQ(python.wait(), 0) << python.errors();
  EXPECT_TRUE(python.output() ==
              "SAY;escaped caf\\xe9\n" + large + "\nthat is all\nclosed with 1000\n");
}

TEST(WebSocket, ARealClientIsInTheRoom) { expect_chat_with_python(Broker(), "ws", ""); }

TEST(WebSocket, ARealClientIsInTheRoomOverTls) {
  Certificates authority;
  const auto server = authority.server();
  const Broker broker({"--tls-certificate", server.certificate, "--tls-key", server.key});
  expect_chat_with_python(broker, "wss", authority.ca());
}

TEST(WebSocket, EachMessageIsOneLine) {
  const Broker broker;
  auto listener = chatter(broker);
  Ws client(broker);
  EXPECT_EQ(client.ask("PING\n"), "PONG");
  EXPECT_EQ(client.ask("PING\r\n"), "PONG");
  for (const auto* two : {"hello\nQUIT", "PING\r\nPING\r\n", "\nQUIT", "PING\n\n"}) {
    EXPECT_EQ(code(client.ask(two)), "-ERR syntax") << two;
  }
  client.stream().send(Ws::frame("GET / HTTP/1.1") + Ws::frame("") + Ws::frame("\x04z\b\rQUIT"));
  EXPECT_EQ(client.ask("PING"), "PONG");
  EXPECT_EQ(listener.sync(), (Lines{"GET / HTTP/1.1", "", R"(SAY;escaped \x04z\x08\rQUIT)"}));
}

TEST(WebSocket, FragmentsMayBeCutAnywhereAndHavePingsBetweenThem) {
  const Broker broker;
  auto listener = chatter(broker);
  Ws client(broker);
  for (const char byte : Ws::frame("a \xe2", Ws::kFirstPart) + Ws::frame("", Ws::kMiddlePart) +
                             Ws::frame("there?", Ws::kPing) +
                             Ws::frame("\x82\xac", Ws::kLastPart)) {
    client.stream().send({&byte, 1});
    let_broker_read(broker);
  }
  EXPECT_EQ(client.read(), "(pong there?)");
  EXPECT_EQ(listener.read_line(), "a €");
}

TEST(WebSocket, KeepsWhatCameBeforeAndAfterTheUpgrade) {
  const Broker broker;
  Ws client(broker, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n" + Ws::request() +
                        Ws::frame("PING") + Ws::frame("QUIT"));
  EXPECT_EQ(client.read_to_end(), (Lines{"PONG", "+OK", "(close 1000)"}));
}

TEST(WebSocket, AllThatItSendsIsUtf8) {
  const Broker broker;
  Ws client(broker);
  ASSERT_EQ(code(client.ask("QUEUE work t")), "+OK");
  ASSERT_EQ(code(client.ask("SUBSCRIBE t")), "+OK");
  chatter(broker).run("PUBLISH;h.a=%E9 t \\\xe9");
  EXPECT_EQ(client.read(), R"(MESSAGE;escaped;h.a=%E9 t \\\xe9)");
  EXPECT_THAT(client.ask("PEEK work"), testing::EndsWith(R"(;escaped;h.a=%E9 t \\\xe9)"));
  EXPECT_EQ(code(client.read()), "+OK");
  EXPECT_EQ(code(client.ask("CONSUME work")), "+OK");
  EXPECT_THAT(client.read(), testing::EndsWith(R"(;escaped;h.a=%E9 t \\\xe9)"));
  EXPECT_THAT(client.ask("PUBLISH;reply=%E9 t x"), testing::Not(testing::HasSubstr("\xe9")));

  auto responder = subscriber(broker, "ask");
  client.stream().send(Ws::frame("REQUEST ask ?"));
  const std::string request = responder.read_line();
  const auto reply = request.find('=') + 1;
  responder.send("PUBLISH " + request.substr(reply, request.find(' ') - reply) + " \xe9\n");
  EXPECT_EQ(client.read(), R"(REPLY;escaped \xe9)");
}

TEST(WebSocket, EachEndHasItsCloseCode) {
  const Broker broker({"--max-payload", "1KiB"});
  auto listener = chatter(broker);
  const std::vector<std::pair<std::string, Lines>> endings = {
      {Ws::frame("PING") + Ws::frame("\x0f\xa0", Ws::kClose) + Ws::frame("late"),
       {"PONG", "(close 4000)"}},
      {Ws::frame("", Ws::kClose), {"(close 1000)"}},
      {Ws::frame("binary", Ws::kBinary), {"(close 1003)"}},
      {Ws::frame("\xff"), {"(close 1007)"}},
      {Ws::frame("cut \xe2\x82"), {"-ERR unterminated-line", "(close 1007)"}},
      {"\x81\x08unmasked", {"(close 1002)"}},
      {Ws::frame("no beginning", Ws::kLastPart), {"(close 1002)"}},
      {Ws::frame(std::string(126, 'x'), Ws::kPing), {"(close 1002)"}},
      {Ws::frame("compressed", '\xC1'), {"(close 1002)"}},
      {Ws::frame("", '\x83'), {"(close 1002)"}},
      {Ws::frame("", '\x09'), {"(close 1002)"}},
      {Ws::frame("", Ws::kFirstPart) + Ws::frame("another"), {"(close 1002)"}},
      {std::string("\x81\xFE\0\x01\0\0\0\0x", 9), {"(close 1002)"}},
      {Ws::frame("\x03", Ws::kClose), {"(close 1002)"}},
      {Ws::frame("\x03\xed", Ws::kClose), {"(close 1002)"}},
      {Ws::frame("\x03\xe8\xc0\x80", Ws::kClose), {"(close 1007)"}},
      {Ws::frame("\xed", Ws::kFirstPart) + Ws::frame("\xa0\x80", Ws::kLastPart),
       {"-ERR unterminated-line", "(close 1007)"}},
      {Ws::head(Ws::kText, kMiB) + "x", {"(close 1009)"}},
      {Ws::frame("x", Ws::kFirstPart) +
           repeated(Ws::frame(std::string(100, 'x'), Ws::kMiddlePart), 50),
       {"-ERR too-long", "(close 1009)"}},
  };
  for (const auto& [sent, expected] : endings) {
    Ws client(broker);
    client.stream().send(sent);
    EXPECT_EQ(client.read_to_end(), expected) << testing::PrintToString(sent.substr(0, 40));
  }
  EXPECT_EQ(listener.sync(), Lines{});

  Ws last(broker);
  ASSERT_EQ(last.ask("PING"), "PONG");
  broker.process().signal(SIGTERM);
  EXPECT_EQ(last.read_to_end(), (Lines{"-ERR shutting-down", "(close 1001)"}));
  listener.close();
  last.stream().close();
  EXPECT_EQ(broker.process().wait(), 0);
}

TEST(WebSocket, ABadOpeningIsRefused) {
  const Broker broker;
  const auto status = [&](const std::string& request) {
    LineClient client(Ws::endpoint(broker));
    client.send(request);
    return client.read_line().substr(9, 3);
  };
  EXPECT_EQ(status("GET /ws HTTP/1.1\r\nHost: localhost\r\n\r\n"), "426");
  EXPECT_EQ(status(Ws::request("", "8")), "426");
  EXPECT_EQ(status(Ws::request().erase(Ws::request().find("dGhl"), 4)), "400");
  EXPECT_EQ(status(Ws::request("Origin: http://elsewhere.example\r\n")), "403");
  EXPECT_EQ(status(Ws::request("Origin: http://localhost\r\n")), "101");
}

TEST(WebSocket, LogsInByItsRequestOrByAuth) {
  Process hasher(hollerd({"hash-password"}));
  hasher.write("secret\n");
  hasher.close_input();
  ASSERT_EQ(hasher.wait(), 0);
  const ScratchDirectory directory;
  const std::string config = directory.path() / "holler.toml";
  std::ofstream(config) << "[[users]]\nname = 'ann'\npublish = ['t']\nmax_connections = 1\n"
                        << "password_hash = '"
                        << hasher.output().substr(0, hasher.output().find('\n')) << "'\n";
  const Broker broker({"--config", config});

  Ws by_request(broker, Ws::request("Authorization: Basic YW5uOnNlY3JldA==\r\n"));
  EXPECT_EQ(code(by_request.ask("PUBLISH t x")), "+OK");
  EXPECT_EQ(code(by_request.ask("PUBLISH u x")), "-ERR denied");
  Ws by_auth(broker);
  EXPECT_EQ(code(by_auth.ask("PUBLISH t x")), "-ERR denied");
  EXPECT_EQ(code(by_auth.ask("AUTH ann secret")), "-ERR limit");
  by_request.stream().close();
  EXPECT_TRUE(wait_until([&] { return code(by_auth.ask("AUTH ann secret")) == "+OK"; }));

  Ws stranger(broker);
  stranger.stream().send(Ws::head(Ws::kText, kMiB) + std::string(16 * kKiB, 'x'));
  EXPECT_EQ(stranger.read_to_end(), (Lines{"-ERR denied", "(close 1008)"}));
}

TEST(WebSocket, NeitherPingsNorUnfinishedMessagesEscapeTheBudget) {
  const Broker broker;
  auto monitor = script(broker);
  Ws client(broker);
  const std::string pings = repeated(Ws::frame(std::string(125, 'p'), Ws::kPing), 8000);
  for (int i = 0; i < 8; ++i) client.stream().send(pings);
  client.stream().send(Ws::frame("last", Ws::kPing) +
                       Ws::frame(std::string(kMiB, 'x'), Ws::kFirstPart));
  EXPECT_TRUE(wait_until([&] { return counter(monitor, "memory_input") == kMiB; }));
  EXPECT_LT(counter(monitor, "memory_backlog"), 64 * kKiB);
  int pongs = 0;
  while (client.read() != "(pong last)") ++pongs;
  EXPECT_LT(pongs, 8000);
}

TEST(WebSocket, ASlowReaderPausesItsPublisherAndLosesNothing) {
  const Broker broker({"--max-backlog", "1MiB"});
  auto monitor = script(broker);
  Ws reader(broker);
  ASSERT_EQ(code(reader.ask("SUBSCRIBE t")), "+OK");
  Flood flood(broker, "t");
  ASSERT_TRUE(wait_until([&] { return counter(monitor, "paused_publishers") == 1; }));
  auto received = std::async(std::launch::async, [&] {
    std::size_t count = 0;
    while (reader.read() == "MESSAGE " + bulk_message("t", count)) ++count;
    return count;
  });
  const auto sent = flood.finish();
  EXPECT_EQ(received.get(), sent);
}

TEST(WebSocket, OneThatNeverReadsIsCutOffBetweenTwoMessages) {
  const Broker broker({"--max-backlog", "1MiB"});
  Ws reader(broker);
  ASSERT_EQ(code(reader.ask("CLIENT sleepyhead")), "+OK");
  ASSERT_EQ(code(reader.ask("SUBSCRIBE t")), "+OK");
  const Flood flood(broker, "t");
  ASSERT_TRUE(wait_until([&] { return logged_as_slow(broker, "sleepyhead"); }));
  std::string message;
  for (std::size_t count = 0; (message = reader.read()) == "MESSAGE " + bulk_message("t", count);) {
    ++count;
  }
  EXPECT_EQ(code(message), "-ERR slow-consumer");
  EXPECT_EQ(reader.read_to_end(), Lines{"(close 1008)"});
}

TEST(WebSocket, APublisherIsPausedByItsSubscriber) {
  const Broker broker({"--max-backlog", "1MiB"});
  auto monitor = script(broker);
  auto reader = subscriber(broker, "t");
  Ws publisher(broker);
  constexpr std::size_t kBulkMessages = 512;
  auto sending = std::async(std::launch::async, [&] {
    publisher.stream().send(Ws::frame("MODE quiet"));
    for (std::size_t number = 0; number < kBulkMessages; ++number) {
      publisher.stream().send(Ws::frame("PUBLISH " + bulk_message("t", number)));
    }
    publisher.stream().send(Ws::frame("PUBLISH t end"));
  });
  ASSERT_TRUE(wait_until([&] { return counter(monitor, "paused_publishers") == 1; }));
  EXPECT_LT(counter(monitor, "messages_in"), kBulkMessages);
  expect_complete(read_bulk_messages(reader, "t").get(), "t", kBulkMessages);
  sending.get();
}

}  // namespace
}  // namespace holler::test
