// The broker's side of TLS, against `openssl s_client` and the tests' own client.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <list>
#include <string>
#include <vector>

#include "tests/e2e/conversation.h"
#include "tests/e2e/traffic.h"
#include "tests/support/certificates.h"
#include "tests/support/frame_client.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

class Tls : public testing::Test {
 protected:
  using Words = std::vector<std::string>;

  [[nodiscard]] Words secure(Words flags = {}) const {
    flags.insert(flags.end(), {"--tls-certificate", server_.certificate, "--tls-key", server_.key});
    return flags;
  }

  // Verifies the broker, and goes on until the broker closes.
  static Words s_client(const Broker& broker, const Certificates& trusted, Words flags = {}) {
    flags.insert(flags.begin(), {"openssl", "s_client", "-quiet", "-verify_return_error", "-CAfile",
                                 trusted.ca(), "-verify_hostname", "localhost", "-connect",
                                 "127.0.0.1:" + std::to_string(broker.port())});
    return flags;
  }

  // What the broker answers to `lines` and QUIT, or else what s_client complains of.
  static std::string talk(const Words& command, const std::string& lines = "PING\n") {
    Process client(command);
    client.write(lines + "QUIT\n");
    return client.wait() == 0 ? client.output() : client.errors();
  }

  static Words presenting(const Certificates::Identity& identity) {
    return {"-cert", identity.certificate, "-key", identity.key};
  }
  static Endpoint without_tls(const Broker& broker) {
    return {broker.endpoint().host, broker.port()};
  }

  Certificates authority_;
  Certificates::Identity server_ = authority_.server();
};

TEST_F(Tls, SClientIsTheSecureTelnet) {
  const Broker broker(secure());
  auto other = chatter(broker);
  for (const auto* version : {"-tls1_2", "-tls1_3"}) {
    SCOPED_TRACE(version);
    Process client(s_client(broker, authority_, {version, "-crlf"}));
    client.write("hello\n");
    EXPECT_EQ(other.read_line(), "hello");
    other.send("welcome\n");
    client.wait_for_output("welcome\r\n");
    client.write("QUIT\n");
    EXPECT_EQ(client.wait(), 0) << "it fails without close_notify: " << client.errors();
    EXPECT_EQ(client.output(), "welcome\r\n+OK bye\r\n");
  }
}

TEST_F(Tls, OldVersionsAndWeakCiphersAreRefused) {
  const Broker broker(secure());
  EXPECT_THAT(talk(s_client(broker, authority_, {"-tls1_1", "-cipher", "ALL:@SECLEVEL=0"})),
              testing::HasSubstr("alert protocol version"));
  broker.process().wait_for_errors("failed: unsupported protocol");
  EXPECT_THAT(talk(s_client(broker, authority_, {"-tls1_2", "-cipher", "ECDHE-ECDSA-AES128-SHA"})),
              testing::HasSubstr("alert handshake failure"));
}

TEST_F(Tls, CarriesFrames) {
  const Broker broker(secure());
  ASSERT_TRUE(frame_endpoint(broker).tls);
  FrameClient client(broker);
  client.subscribe(1, "t");
  chatter(broker).run("PUBLISH t secret");
  EXPECT_THAT(describe(client.read()), testing::HasSubstr("secret"));
}

TEST_F(Tls, CarriesHttp) {
  const Broker broker(secure());
  auto listener = subscriber(broker, "t");
  Process curl({"curl", "-sSf", "--noproxy", "*", "--cacert", authority_.ca(), "-d", "secret",
                "https://127.0.0.1:" + std::to_string(broker.http_port()) + "/v1/topics/t"});
  ASSERT_EQ(curl.wait(), 0) << curl.errors();
  EXPECT_THAT(listener.read_line(), testing::EndsWith(" t secret"));
}

TEST_F(Tls, PlainClientsGetAHintAndCannotFillTheLog) {
  Broker broker(secure({"--threads", "1"}));
  for (int i = 0; i < 20; ++i) {
    LineClient plain(without_tls(broker));
    EXPECT_THAT(plain.ask("hello"), testing::StartsWith("-ERR wrong-protocol this port takes TLS"));
  }
  Process curl(
      {"curl", "-sS", "--noproxy", "*", "http://127.0.0.1:" + std::to_string(broker.port())});
  EXPECT_EQ(curl.wait(), 0) << curl.errors();
  EXPECT_EQ(curl.output(), "this port takes TLS; use https://\n");
  broker.stop();
  const std::string log = broker.log();
  EXPECT_THAT(log, testing::HasSubstr("it does not speak TLS"));
  EXPECT_LT(std::ranges::count(log, '\n'), 12);
}

TEST_F(Tls, HandshakesThatStallAreEndedAndKeepNobodyOut) {
  const Broker broker(secure({"--threads", "1", "--login-timeout", "4s"}));
  LineClient silent(without_tls(broker));
  std::list<LineClient> stalled;
  while (stalled.size() < 600) stalled.emplace_back(without_tls(broker)).send("\x16\x03\x01");
  auto honest = chatter(broker);
  EXPECT_THAT(silent.read_line(), testing::HasSubstr("this port takes TLS"));
  for (LineClient& client : stalled) ASSERT_TRUE(client.at_end());
  EXPECT_EQ(honest.sync(), Lines{});
}

TEST_F(Tls, AHandshakeHasTheLoginsDeadline) {
  const Broker broker(secure({"--login-timeout", "50ms"}));
  EXPECT_THAT(codes(LineClient(without_tls(broker)).read_to_end()),
              testing::ElementsAre("-ERR wrong-protocol"));
  broker.process().wait_for_errors("it sent nothing within 50ms");
}

TEST_F(Tls, RepliesStillComeAfterThePeerHasEndedItsSide) {
  const Broker broker(secure());
  auto responder = subscriber(broker, "ask");
  const std::string large(kMiB, 'x');
  for (const auto end : {&LineClient::send_close_notify, &LineClient::half_close}) {
    auto client = subscriber(broker, "t");
    client.send(repeated("PUBLISH t " + large + '\n', 3) + "REQUEST ask ?\nPING\n");
    (client.*end)();
    const std::string request = responder.read_line();
    const auto reply = request.find('=') + 1;
    responder.send("PUBLISH " + request.substr(reply, request.find(' ') - reply) + " !\n");
    const std::string message = "MESSAGE t " + large;
    EXPECT_TRUE(client.read_to_end() == (Lines{message, message, message, "REPLY !", "PONG"}));
  }
}

TEST_F(Tls, ABurstPausesItsPublisherAndLosesNothing) {
  const Broker broker(secure({"--max-backlog", "1MiB"}));
  auto monitor = script(broker);
  auto reader = subscriber(broker, "t");
  Flood flood(broker, "t");
  ASSERT_TRUE(wait_until([&] { return counter(monitor, "paused_publishers") == 1; }));
  EXPECT_LT(counter(monitor, "memory_backlog"), 8 * kMiB);
  auto received = read_bulk_messages(reader, "t");
  const auto sent = flood.finish();
  expect_complete(received.get(), "t", sent);
}

TEST_F(Tls, OnlyTheSubscriberThatNeverReadsIsCutOffAndItIsToldWhy) {
  const Broker broker(secure({"--max-backlog", "1MiB"}));
  auto stalled = subscriber(broker, "t");
  auto steady = subscriber(broker, "u");
  stalled.run("CLIENT sleepyhead");
  auto received =
      read_bulk_messages(steady, "u", [&] { return !logged_as_slow(broker, "sleepyhead"); });
  Flood to_steady(broker, "u");
  const Flood to_stalled(broker, "t");
  ASSERT_TRUE(wait_until([&] { return logged_as_slow(broker, "sleepyhead"); }));
  EXPECT_EQ(read_bulk_messages(stalled, "t").get().then, "-ERR slow-consumer");
  EXPECT_EQ(stalled.read_to_end(), Lines{});
  const auto sent = to_steady.finish();
  expect_complete(received.get(), "u", sent);
}

TEST_F(Tls, StoppingSaysFarewellAndWaitsForNoHandshake) {
  Broker broker(secure());
  const LineClient silent(without_tls(broker));
  auto client = chatter(broker);
  broker.process().signal(SIGTERM);
  EXPECT_EQ(codes(client.read_to_end()), Lines{"-ERR shutting-down"});
  client.close();
  EXPECT_EQ(broker.process().wait(), 0);
}

TEST_F(Tls, AReloadChangesTheCertificateAndDropsNobody) {
  const Broker broker(secure());
  auto early = chatter(broker);
  Certificates next_authority;
  const auto next = next_authority.server();
  const auto replace = [&](const std::string& from, const std::string& to) {
    std::filesystem::copy_file(from, to, std::filesystem::copy_options::overwrite_existing);
    broker.process().signal(SIGHUP);
  };

  replace(next.certificate, server_.certificate);
  broker.process().wait_for_errors("the certificate's own private key");
  EXPECT_EQ(talk(s_client(broker, authority_)), "PONG\n+OK bye\n");

  replace(next.key, server_.key);
  EXPECT_TRUE(
      wait_until([&] { return talk(s_client(broker, next_authority)) == "PONG\n+OK bye\n"; }));
  EXPECT_EQ(early.sync(), Lines{});
}

TEST_F(Tls, BadFilesAreNamedAtTheStart) {
  const auto complaint = [](const std::string& certificate, const std::string& key) {
    Process broker(hollerd({"--check-config", "--tls-certificate", certificate, "--tls-key", key}));
    EXPECT_NE(broker.wait(), 0);
    return broker.errors();
  };
  EXPECT_THAT(complaint(server_.certificate + "x", server_.key),
              testing::HasSubstr("No such file"));
  EXPECT_THAT(complaint(server_.key, server_.key), testing::HasSubstr("a certificate in PEM"));
  const std::string locked = server_.key + ".locked";
  ASSERT_EQ(Process({"openssl", "pkey", "-in", server_.key, "-aes128", "-passout", "pass:word",
                     "-out", locked})
                .wait(),
            0);
  EXPECT_THAT(complaint(server_.certificate, locked), testing::HasSubstr("no passphrase"));
}

TEST_F(Tls, AClientCertificateLogsInTheUserThatItNames) {
  const ScratchDirectory directory;
  const std::string config = directory.path() / "holler.toml";
  std::ofstream(config) << "[[users]]\nname = 'shop'\npublish = ['orders']\n";
  const Broker broker(secure({"--config", config, "--tls-client-ca", authority_.ca()}));
  const auto publish = [&](const Words& flags) {
    return talk(s_client(broker, authority_, flags), "PUBLISH orders 1\n");
  };
  EXPECT_THAT(publish(presenting(authority_.client("shop"))), testing::StartsWith("+OK published"));
  EXPECT_THAT(publish(presenting(authority_.client("other"))), testing::StartsWith("-ERR denied"));
  EXPECT_THAT(publish({}), testing::StartsWith("-ERR denied"));
  Certificates forger;
  EXPECT_THAT(publish(presenting(forger.client("shop"))), testing::Not(testing::HasSubstr("+OK")));
  broker.process().wait_for_errors("its certificate was refused");
}

TEST_F(Tls, AClientCertificateCanBeRequired) {
  const Broker broker(
      secure({"--tls-client-ca", authority_.ca(), "--tls-client-certificates", "required"}));
  EXPECT_EQ(talk(s_client(broker, authority_, presenting(authority_.client("anyone")))),
            "PONG\n+OK bye\n");
  EXPECT_THAT(talk(s_client(broker, authority_)), testing::Not(testing::HasSubstr("PONG")));
  broker.process().wait_for_errors("peer did not return a certificate");
}

}  // namespace
}  // namespace holler::test
