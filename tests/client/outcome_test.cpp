// Where a publish was stored, and publishes that require a queue.

#include "tests/client/fixture.h"

namespace holler::test {
namespace {

using Outcomes = ClientTest;

TEST_F(Outcomes, EachFutureHasItsOwnAmongOtherPublishes) {
  Client client = connect();
  client.declare_queue("a", "both");
  client.declare_queue("b", "both", {.memory = true});
  client.keep("kept");
  Inbox kept = client.subscribe("kept");

  // More than one frame may ask for.
  constexpr int kRounds = 1200;
  std::vector<Future<PublishOutcome>> queued;
  for (int round = 0; round < kRounds; ++round) {
    if (round % 100 == 0) client.publish("both", "x");
    queued.push_back(client.publish_with_outcome("both", "x"));
  }
  const auto live = client.publish_with_outcome("live", "x");
  const auto first = client.publish_with_outcome("kept", "x", {.id = "1"});
  const auto repeat = client.publish_with_outcome("kept", "x", {.id = "1"});

  for (const auto& each : queued) ASSERT_EQ(each.get(), PublishOutcome{.queues = 2});
  EXPECT_EQ(live.get(), PublishOutcome());
  EXPECT_EQ(first.get(), PublishOutcome{.seq = kept.next(kWaitTimeout).value().seq()});
  EXPECT_EQ(repeat.get(), PublishOutcome{.duplicate = true});
}

TEST_F(Outcomes, AMistypedTopicIsAnErrorIfAQueueIsRequired) {
  Client client = connect();
  client.declare_queue("mail", "mail");
  const auto lenient = client.publish_confirmed("mial", "x");
  const auto strict = client.publish_with_outcome("mial", "x", {.require_queue = true});
  EXPECT_EQ(CODE_OF(lenient.get()), "none");
  EXPECT_EQ(CODE_OF(strict.get()), "no-queue");
  EXPECT_EQ(CODE_OF(client.publish_confirmed("mail", "x", {.require_queue = true}).get()), "none");
}

}  // namespace
}  // namespace holler::test
