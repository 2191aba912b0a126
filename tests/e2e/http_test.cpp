#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/http_client.h"

// The routes themselves are tested in tests/http.
namespace holler::test {
namespace {

TEST(Http, AnAnsweredPublishOutlivesAKillAndAStreamResumesBeforeIt) {
  Broker broker;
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
  ASSERT_EQ(reader.follow("a.#", "after=1").status, 200);
  const ServerEvent event = reader.next_event().value();
  EXPECT_EQ(event.id, "2");
  EXPECT_EQ(event.data, R"({"topic":"a.b","seq":"2","payload":"two"})");
}

}  // namespace
}  // namespace holler::test
