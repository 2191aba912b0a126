// The typed helpers for confirms, queues and responders. Any generated class will do as a type.

#include "holler/protobuf.h"

#include "holler/v1/frames.pb.h"
#include "tests/client/fixture.h"

namespace holler::test {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

class Typed : public ClientTest {
 protected:
  Typed() { client.declare_queue("q", "t"); }

  static v1::Count count_named(const std::string& name) {
    v1::Count count;
    count.set_name(name);
    return count;
  }

  TextLog seen;
  Client client = connect();
};

TEST_F(Typed, AJobOfAnotherTypeBecomesADeadLetterAndIsNotRun) {
  for (int i = 0; i < 2; ++i) publish_confirmed(client, "t", v1::Header()).get();
  {
    const auto consumer = consume<v1::Count>(client, "q", [&](const v1::Count& count, Job job) {
      job.ack();
      seen.add(count.name());
    });
    publish(client, "t", count_named("consumed"));
    seen.await(1);
  }
  publish(client, "t", v1::Header());
  publish(client, "t", count_named("worked"));
  auto pool = work<v1::Count>(client, "q", [&](const v1::Count& count) { seen.add(count.name()); });
  EXPECT_THAT(seen.await(2), ElementsAre("consumed", "worked"));
  pool.close();
  const JobPage dead = client.list_jobs("q", {.state = "dead"});
  EXPECT_EQ(dead.jobs.size(), 3);
  EXPECT_THAT(dead.jobs,
              testing::Each(testing::Field(&JobInfo::last_error, StartsWith("wrong-type"))));
}

TEST_F(Typed, AnOutcomeAndAReplyByHandHaveTheirTwins) {
  EXPECT_EQ(publish_with_outcome(client, "t", count_named("x")).get().queues, 1);
  Inbox requests = client.subscribe("ask");
  const Future<Message> answer = client.request("ask", "");
  reply(client, requests.next(kWaitTimeout).value(), count_named("answer"));
  EXPECT_EQ(unpack<v1::Count>(answer.get()).name(), "answer");
}

TEST_F(Typed, AReplicaAnswersWithItsTypeOrWithAnError) {
  auto service = connect();
  const auto replica = serve_queue<v1::Count>(
      service, "q", [](const v1::Count& count) { return count_named(count.name() + "!"); });
  const Message answer = request(client, "t", count_named("hi"), {kWaitTimeout}).get();
  EXPECT_EQ(unpack<v1::Count>(answer).name(), "hi!");
  EXPECT_EQ(CODE_OF(unpack<v1::Header>(answer)), "wrong-type");
  EXPECT_THAT(
      error_of([&] { return request(client, "t", v1::Header(), {kWaitTimeout}).get(); }).what(),
      StartsWith("responder: wrong-type"));
}

}  // namespace
}  // namespace holler::test
