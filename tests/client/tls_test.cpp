// hollers://

#include "tests/client/config_file.h"
#include "tests/client/fixture.h"
#include "tests/support/certificates.h"

namespace holler::test {
namespace {

std::string tls_table(const Certificates::Identity& identity) {
  return "[tls]\ncertificate = '" + identity.certificate + "'\nkey = '" + identity.key + "'\n";
}

// Of `openssl s_server`.
std::string address_of(Process& peer) {
  const std::string accepting = "ACCEPT ";
  peer.wait_for_output(accepting + "127.0.0.1:");
  return peer.output().substr(peer.output().find(accepting) + accepting.size());
}

struct TlsFiles {
  Certificates authority;
  Certificates::Identity server = authority.server("DNS:localhost,IP:127.0.0.1");
  ConfigFile config{tls_table(server)};
};

class TlsTest : public ClientTest {
 protected:
  // The files have to be there before the base starts the broker.
  explicit TlsTest(std::unique_ptr<TlsFiles> made = std::make_unique<TlsFiles>())
      : ClientTest(made->config.flags()), files(std::move(made)) {}

  static std::string secure_url(std::uint16_t port, const std::string& host = "127.0.0.1") {
    return "hollers://" + host + ":" + std::to_string(port);
  }
  Client connect_with(TlsOptions tls, const std::string& url = {}) {
    Options options = recording_options();
    options.tls = std::move(tls);
    return Client::connect(url.empty() ? secure_url(broker.frame_port()) : url, options);
  }
  void expect_refusal(const TlsOptions& tls, const std::string& cause,
                      const std::string& url = {}) {
    const Error error = error_of([&] { return connect_with(tls, url); });
    EXPECT_EQ(error.code(), "tls") << error.what();
    EXPECT_THAT(error.what(), testing::HasSubstr(cause));
  }

  std::unique_ptr<TlsFiles> files;
  Certificates& authority = files->authority;
  const Certificates::Identity& server = files->server;
  const ConfigFile& config = files->config;
  TlsOptions trusting{.ca_file = authority.ca()};
};

TEST_F(TlsTest, CarriesMessagesOfEverySizeInOrder) {
  Client subscriber = connect_with(trusting, secure_url(broker.frame_port(), "localhost"));
  Inbox inbox = subscriber.subscribe("a");
  Client publisher = connect_with(trusting);
  Strings sent;
  for (std::size_t size = 1; size <= 1024 * 1024; size *= 2) {
    for (const char fill : {'a', 'b', 'c'}) publisher.publish("a", sent.emplace_back(size, fill));
  }
  publisher.close();
  for (const std::string& payload : sent) ASSERT_TRUE(next_payload(inbox) == payload);
  EXPECT_EQ(subscriber.broker().url, secure_url(broker.frame_port(), "localhost"));
  EXPECT_EQ(errors.all(), Strings{});
}

TEST_F(TlsTest, RefusesACertificateThatItCannotTrust) {
  expect_refusal({}, "unknown issuer");
  expect_refusal({.ca_file = Certificates().ca()}, "the broker's certificate");
  EXPECT_EQ(CODE_OF(connect_with({.ca_file = server.certificate})), "none");

  config.reload(broker, tls_table(authority.server("DNS:broker.example")));
  expect_refusal(trusting, "for another host");
  expect_refusal(trusting, "for another host", secure_url(broker.frame_port(), "localhost"));
  for (const std::string name : {".", ".example"}) {
    expect_refusal({.ca_file = authority.ca(), .server_name = name},
                   "no certificate can be checked");
  }
  EXPECT_EQ(CODE_OF(connect_with({.ca_file = authority.ca(), .server_name = "Broker.Example."})),
            "none");

  const std::string expired = config.save("expired.pem", "");
  Process openssl({"openssl", "x509", "-in", server.certificate, "-key", server.key, "-days", "0",
                   "-out", expired});
  ASSERT_EQ(openssl.wait(), 0) << openssl.errors();
  const auto has_expired = [&] {
    return Process({"openssl", "x509", "-in", expired, "-noout", "-checkend", "0"}).wait() != 0;
  };
  ASSERT_TRUE(wait_until(has_expired));
  // A broker would not take it.
  Process peer(
      {"openssl", "s_server", "-accept", "127.0.0.1:0", "-cert", expired, "-key", server.key});
  expect_refusal({.ca_file = expired}, "has expired", "hollers://" + address_of(peer));
}

TEST_F(TlsTest, NamesAFileThatItCannotUse) {
  const auto [certificate, key] = authority.client("shop");
  expect_refusal({.ca_file = key + ".none"}, ".none as the CA file: No such file");
  expect_refusal({.ca_file = key}, "as the CA file");
  expect_refusal({.ca_file = authority.ca(), .cert_file = key}, "as the client certificate");
  expect_refusal({.ca_file = authority.ca(), .cert_file = certificate}, "as the client's key");
  expect_refusal({.ca_file = authority.ca(), .key_file = key}, "no client certificate");
  expect_refusal({authority.ca(), certificate, server.key}, "not the key of that certificate");
}

TEST_F(TlsTest, TheWrongSchemeIsNamed) {
  EXPECT_THAT(error_of([&] { return connect(); }).what(), testing::HasSubstr("hollers://"));
  const Broker plain;
  EXPECT_EQ(CODE_OF(connect_with(trusting, url_of(plain.frame_port()))), "bad-url");
  expect_refusal(trusting, "write holler://", secure_url(plain.frame_port()));
}

TEST_F(TlsTest, AClientCertificateLogsIn) {
  config.save("holler.toml", tls_table(server) + "client_ca = '" + authority.ca() +
                                 "'\nclient_certificates = 'required'\n" +
                                 ConfigFile::user("shop"));
  broker.restart();
  const auto shop = authority.client("shop");
  Client client = connect_with({authority.ca(), shop.certificate, shop.key});
  EXPECT_EQ(CODE_OF(client.publish_confirmed("a.b", "").get()), "none");
  EXPECT_EQ(CODE_OF(client.publish_confirmed("b", "").get()), "denied");

  expect_refusal(trusting, "requires a client certificate");
  Certificates strangers;
  const auto stranger = strangers.client("shop");
  expect_refusal({authority.ca(), stranger.certificate, stranger.key}, "client certificate");
}

// A write after the reset would raise SIGPIPE, and end this program.
TEST_F(TlsTest, ReconnectsAfterResetsInTheMiddleOfWriting) {
  Proxy proxy(broker.frame_port());
  Client client = connect_with(trusting, secure_url(proxy.port()));
  Inbox inbox = client.subscribe("a");
  const std::string payload(100'000, 'x');
  for (std::size_t round = 1; round <= 3; ++round) {
    for (int count = 0; count < 20; ++count) client.publish("b", payload);
    proxy.cut();
    EXPECT_EQ(events.await(2 * round).back(), "up");
  }
  client.publish("a", "back");
  EXPECT_EQ(next_payload(inbox), "back");
}

TEST_F(TlsTest, AReconnectReportsANewIssuerAndTakesTheRenewedFile) {
  const std::string ca_file = config.save("ca.pem", "");
  const auto trust = [&](const Certificates& issuer) {
    std::filesystem::copy_file(issuer.ca(), ca_file + ".new");
    std::filesystem::rename(ca_file + ".new", ca_file);
  };
  trust(authority);
  const Client client = connect_with({.ca_file = ca_file});
  Certificates next;
  config.save("holler.toml", tls_table(next.server()));
  broker.restart();
  EXPECT_THAT(errors.await(1), testing::ElementsAre(testing::StartsWith("tls: cannot connect")));
  trust(next);
  EXPECT_EQ(events.await(2), (Strings{"down shutting-down", "up"}));
}

// OpenSSL's own server, which presents the second certificate only to a client that names it.
TEST(TlsPeer, IsToldTheNameAndMustSpeakTls12OrLater) {
  Certificates authority;
  const auto fallback = authority.server("DNS:other.example");
  const auto named = authority.server("DNS:broker.example");
  const auto meet = [&](const std::string& version) {
    Process peer({"openssl", "s_server", "-accept", "127.0.0.1:0", version, "-cipher",
                  "DEFAULT@SECLEVEL=0", "-cert", fallback.certificate, "-key", fallback.key,
                  "-servername", "broker.example", "-cert2", named.certificate, "-key2",
                  named.key});
    const std::string address = address_of(peer);
    peer.write("-ERR wrong-protocol this came through TLS\n");
    return error_of([&] {
      return Client::connect("hollers://" + address,
                             {.tls = {.ca_file = authority.ca(), .server_name = "broker.example"},
                              .connect_timeout = kWaitTimeout});
    });
  };
  EXPECT_THAT(meet("-tls1_2").what(), testing::HasSubstr("this came through TLS"));
  EXPECT_EQ(meet("-tls1_1").code(), "tls");
}

}  // namespace
}  // namespace holler::test
