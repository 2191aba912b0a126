#include "tests/client/fixture.h"

namespace holler::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::StartsWith;

using ClientChat = ProxyTest;

TEST_F(ClientChat, MessagesAndJobsSayWhoSpokeAcrossARestart) {
  const auto before = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  {
    Client ann = connect();
    ann.keep("room.dev");
    ann.declare_queue("log", "#");
    EXPECT_EQ(ann.set_nick("Ann"), "Ann");
    EXPECT_EQ(CODE_OF(connect().set_nick("ann")), "conflict");
    ann.publish("room.dev", "hello");
    ann.publish("other", "no speaker");
    ann.close();
  }
  broker.stop();
  broker.restart();
  Client reader = connect();
  const Message kept = reader.subscribe("room.dev", {.last = 1}).next(kWaitTimeout).value();
  EXPECT_EQ(kept.speaker(), "Ann");
  EXPECT_GE(kept.stored_at().value(), before);
  const auto jobs = reader.peek_queue("log");
  ASSERT_EQ(jobs.size(), 2U);
  EXPECT_EQ(jobs[0].message.speaker(), "Ann");
  EXPECT_EQ(jobs[1].message.speaker(), "");
}

TEST_F(ClientChat, ListsPeopleRoomsAndSubscribers) {
  Client ann = connect({.name = "laptop"});
  ann.set_nick("ann");
  const Inbox room = ann.subscribe("room.dev");
  Client program = connect();
  const Inbox all = program.subscribe("room.*");
  EXPECT_THAT(program.people("room.dev"), ElementsAre(FieldsAre("ann", 1)));
  EXPECT_THAT(program.rooms(), ElementsAre(FieldsAre("dev", 1)));
  EXPECT_THAT(program.presence("room.dev").subscribers,
              ElementsAre(FieldsAre("ann", testing::_, "laptop"),
                          FieldsAre(StartsWith("guest~"), testing::_, "")));
  EXPECT_EQ(CODE_OF(program.people("orders")), "bad-topic");
  EXPECT_EQ(CODE_OF(program.subscribe("_private.ann")), "denied");
}

TEST_F(ClientChat, ANickComesBackAfterAReconnectUnlessItIsTaken) {
  Client ann = through_proxy(recording_options());
  ann.set_nick("ann");
  Inbox mine = ann.subscribe("_private.ann");
  proxy.cut();
  events.await(2);
  Client other = connect();
  other.publish("_private.ANN", "psst");
  EXPECT_EQ(next_payload(mine), "psst");

  take_down(ann);
  ASSERT_TRUE(wait_until([&] { return CODE_OF(other.set_nick("ann")) == "none"; }));
  proxy.set_down(false);
  EXPECT_THAT(errors.await(2), ElementsAre(StartsWith("conflict"), StartsWith("denied")));
}

}  // namespace
}  // namespace holler::test
