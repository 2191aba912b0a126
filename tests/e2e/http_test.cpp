#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

#include "tests/support/certificates.h"
#include "tests/support/http_client.h"
#include "tests/support/seqs.h"

// The routes themselves are tested in tests/http.
namespace holler::test {
namespace {

TEST(Http, AnAnsweredPublishOutlivesAKillAndAStreamResumesBeforeIt) {
  Broker broker;
  const Seqs seqs(broker);
  LineClient(broker.endpoint()).run("KEEP a.#");
  {
    HttpClient publisher(broker);
    EXPECT_EQ(publisher.publish("a.*", "none").error_code(), "bad-topic");
    ASSERT_EQ(publisher.publish("a.b", "one").status, 200);
    ASSERT_EQ(publisher.publish("a.b", "two").status, 200);
  }
  broker.stop(SIGKILL);
  broker.restart();

  HttpClient reader(broker);
  ASSERT_EQ(reader.follow("a.#", seqs.after(1)).status, 200);
  const ServerEvent event = reader.next_event().value();
  EXPECT_EQ(event.id, seqs.text(2));
  EXPECT_EQ(event.data, R"({"topic":"a.b","seq":")" + seqs.text(2) + R"(","payload":"two"})");
}

TEST(Http, ACertificateLogsInEachRequestThatHasNoOtherLogin) {
  Certificates ca;
  const ScratchDirectory scratch;
  const std::string config = scratch.path() / "holler.toml";
  const Certificates::Identity server = ca.server();
  std::ofstream(config) << "[[users]]\nname = \"shop\"\n";
  const Broker broker({"--config", config, "--tls-certificate", server.certificate, "--tls-key",
                       server.key, "--tls-client-ca", ca.ca()});
  const auto who_is = [&](const std::string& name, const std::string& field) {
    const Certificates::Identity client = ca.client(name);
    Process curl({"curl", "-q", "-sS", "--noproxy", "*", "--cacert", ca.ca(), "--cert",
                  client.certificate, "--key", client.key, "-H", field,
                  "https://127.0.0.1:" + std::to_string(broker.http_port()) + "/v1/me"});
    EXPECT_EQ(curl.wait(), 0) << curl.errors();
    return curl.output();
  };
  EXPECT_THAT(who_is("shop", "A: b"), testing::HasSubstr(R"("user":"shop")"));
  EXPECT_THAT(who_is("stranger", "A: b"), testing::HasSubstr(R"("user":null)"));
  EXPECT_THAT(who_is("shop", "Authorization: Basic YTpi"), testing::HasSubstr(R"("code":"auth")"));
}

}  // namespace
}  // namespace holler::test
