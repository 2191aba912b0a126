// KEEP, and subscriptions that start in the past.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <string>

#include "tests/e2e/traffic.h"
#include "tests/e2e/worker.h"
#include "tests/support/seqs.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

using testing::StartsWith;

std::string kept(std::uint64_t seq, const std::string& topic_and_payload) {
  return "MESSAGE;seq=" + std::to_string(seq) + " " + topic_and_payload;
}

// All that a new connection gets for SUBSCRIBE with `rest`, if the replay is short.
Lines replay(const Broker& broker, const std::string& rest) {
  Worker reader(broker);
  Lines lines = reader.run("SUBSCRIBE;" + rest);
  for (const auto& line : reader.run("QUEUES")) {
    if (!line.starts_with('+')) lines.push_back(line);
  }
  return lines;
}

void publish_bulk_messages(Worker& publisher, std::size_t from, std::size_t to) {
  for (auto i = from; i < to; ++i) {
    publisher.client().send("PUBLISH " + bulk_message("t", i) + "\n");
  }
  publisher.must("");
}

TEST(History, KeptMessagesCarryOneRisingSeqAndKeepTheirHeaders) {
  const Broker broker;
  const Seqs seqs(broker);
  auto listener = subscriber(broker, "#");
  Worker publisher(broker, "PUBLISH a.1 early\nKEEP a.*\nKEEP b\nPUBLISH a.1 x\nPUBLISH b y");
  publisher.must("PUBLISH c unkept\nPUBLISH;h.n=v;reply=r;escaped a.2 \\n");
  const std::string full = "MESSAGE;seq=" + seqs.text(3) + ";escaped;reply=r;h.n=v a.2 \\n";
  EXPECT_EQ(listener.sync(), (Lines{"MESSAGE a.1 early", kept(seqs[1], "a.1 x"),
                                    kept(seqs[2], "b y"), "MESSAGE c unkept", full}));
  EXPECT_EQ(replay(broker, "after=0 #"),
            (Lines{"+OK", kept(seqs[1], "a.1 x"), kept(seqs[2], "b y"), full}));
  EXPECT_EQ(replay(broker, seqs.after(1) + " a.*"), (Lines{"+OK", full}));
  EXPECT_EQ(replay(broker, seqs.after(3) + " #"), Lines{"+OK"});
}

TEST(History, LastGivesSomeOfEachTopicInSeqOrderAndThenGoesLive) {
  const Broker broker;
  const Seqs seqs(broker);
  Worker publisher(broker,
                   "KEEP *\nPUBLISH a 1\nPUBLISH b 2\nPUBLISH a 3\nPUBLISH c 4\nPUBLISH a 5");
  EXPECT_EQ(replay(broker, "last=1 *"),
            (Lines{"+OK", kept(seqs[2], "b 2"), kept(seqs[4], "c 4"), kept(seqs[5], "a 5")}));
  EXPECT_EQ(replay(broker, "last=2 a"), (Lines{"+OK", kept(seqs[3], "a 3"), kept(seqs[5], "a 5")}));
  EXPECT_EQ(replay(broker, "last=0 *"), Lines{"+OK"});

  Worker reader(broker);
  reader.client().send("SUBSCRIBE;last=9 b\n");
  EXPECT_EQ(code(reader.client().read_line()), "+OK");
  publisher.must("PUBLISH b 6");
  EXPECT_EQ(reader.run(""), (Lines{kept(seqs[2], "b 2"), kept(seqs[6], "b 6")}));
  reader.must("UNSUBSCRIBE b");
  publisher.must("PUBLISH b 7");
  EXPECT_EQ(reader.run(""), Lines{});
}

TEST(History, ALatecomerReadsTheRoomBare) {
  const Broker broker;
  auto ann = chatter(broker);
  auto bob = chatter(broker);
  ann.run("KEEP room");
  ann.send("hello\nSAY +OK then\n");
  EXPECT_EQ(ann.sync(), Lines{});
  EXPECT_EQ(bob.sync(), (Lines{"hello", "SAY +OK then"}));

  auto latecomer = chatter(broker);
  EXPECT_EQ(latecomer.run("SUBSCRIBE;last=5 room"), Lines{});
  ann.send("welcome\n");
  ann.sync();
  EXPECT_EQ(latecomer.sync(), (Lines{"hello", "SAY +OK then", "welcome"}));
  EXPECT_EQ(code(latecomer.ask("SUBSCRIBE;after=0 #")), "-ERR not-kept");
}

TEST(History, WhoMissedMoreThanIsKeptIsToldAndNotSubscribed) {
  const Broker broker;
  const Seqs seqs(broker);
  Worker reader(broker, "KEEP;count=5 t\nKEEP quiet");
  for (int i = 1; i <= 8; ++i) reader.must("PUBLISH t " + std::to_string(i));
  reader.expect({{"SUBSCRIBE;" + seqs.after(1) + " t", "-ERR gap"},
                 {"SUBSCRIBE;" + seqs.after(2) + " #", "-ERR gap"},
                 {"SUBSCRIBE;" + seqs.after(9) + " t", "-ERR gap"},
                 {"SUBSCRIBE;" + seqs.after(1) + " quiet", "+OK"}});
  const Lines rest = {"+OK",
                      kept(seqs[4], "t 4"),
                      kept(seqs[5], "t 5"),
                      kept(seqs[6], "t 6"),
                      kept(seqs[7], "t 7"),
                      kept(seqs[8], "t 8")};
  EXPECT_EQ(replay(broker, seqs.after(3) + " t"), rest);
  EXPECT_EQ(replay(broker, "after=0 t"), rest);
  EXPECT_EQ(replay(broker, "last=100 t"), rest);
  reader.expect({{"PUBLISH t unheard", "+OK"}, {"UNSUBSCRIBE t", "-ERR not-subscribed"}});
}

TEST(History, EachMistakeGetsItsCode) {
  const Broker broker;
  Worker(broker).expect({{"SUBSCRIBE;last=1 a", "-ERR not-kept"},
                         {"FORGET a", "-ERR not-kept"},
                         {"KEEP a.*", "+OK"},
                         {"SUBSCRIBE;after=0 b.#", "-ERR not-kept"},
                         {"UNSUBSCRIBE b.#", "-ERR not-subscribed"},
                         {"FORGET a.b", "-ERR not-kept"},
                         {"KEEP news*", "-ERR bad-topic"},
                         {"SUBSCRIBE;last=1 a*", "-ERR bad-topic"},
                         {"KEEP;count=0 a", "-ERR syntax"},
                         {"KEEP;age=0s a", "-ERR syntax"},
                         {"SUBSCRIBE;last=1;after=1 a.b", "-ERR syntax"},
                         {"SUBSCRIBE;last=all a.b", "-ERR syntax"},
                         {"SUBSCRIBE;last=1 *.b", "+OK"}});
}

TEST(History, AThousandAreKeptUnlessARepeatStatesOtherwise) {
  const Broker broker;
  const Seqs seqs(broker);
  Worker admin(broker, "KEEP t\n" + repeated("PUBLISH t x\n", 1002));
  EXPECT_EQ(replay(broker, seqs.after(1) + " t"), Lines{"-ERR gap"});
  EXPECT_EQ(replay(broker, seqs.after(2) + " t").at(1), kept(seqs[3], "t x"));
  admin.must("KEEP;count=1 t\nKEEP t\nKEEP;age=1h t\nPUBLISH t y");
  EXPECT_EQ(replay(broker, "after=0 t"), (Lines{"+OK", kept(seqs[1003], "t y")}));
}

TEST(History, OldMessagesGo) {
  const Broker broker;
  const Seqs seqs(broker);
  const Stopwatch watch;
  const Worker admin(broker, "KEEP;age=200ms t\nPUBLISH t 1\nPUBLISH t 2");
  EXPECT_TRUE(wait_until([&] { return replay(broker, "after=0 t") == Lines{"+OK"}; }));
  EXPECT_GE(watch.milliseconds(), 200);
  EXPECT_EQ(replay(broker, seqs.after(1) + " t"), Lines{"-ERR gap"});
}

TEST(History, ForgetDeletesWhatNoOtherRuleKeepsAndSeqGoesOn) {
  Broker broker;
  const Seqs seqs(broker);
  Worker(broker).must("KEEP *\nKEEP b\nPUBLISH b 1\nPUBLISH a 2\nFORGET *");
  broker.restart();
  const Seqs later(broker);
  auto listener = subscriber(broker, "a");
  const Worker admin(broker, "PUBLISH a plain\nKEEP a\nPUBLISH a 3");
  EXPECT_EQ(listener.sync(), (Lines{"MESSAGE a plain", kept(later[1], "a 3")}));
  EXPECT_EQ(replay(broker, "after=0 *"),
            (Lines{"+OK", kept(seqs[1], "b 1"), kept(later[1], "a 3")}));
}

TEST(History, ARefusedOrRepeatedPublishIsNotKept) {
  const Broker broker;
  const Seqs seqs(broker);
  Worker publisher(broker, "KEEP t\nQUEUE;max=1 q t\nPUBLISH;id=1 t first\nPUBLISH;id=1 t repeat");
  publisher.expect({{"PUBLISH t refused", "-ERR queue-full"}});
  EXPECT_EQ(replay(broker, "after=0 t"), (Lines{"+OK", kept(seqs[1], "t first")}));
}

TEST(History, ALongReplayGoesAtTheReadersPaceAndJoinsLiveTraffic) {
  const Broker broker({"--max-backlog", "1MiB"});
  const Seqs seqs(broker);
  constexpr std::size_t kBulkMessages = 16 * kMiB / kBulkMessageSize;
  Worker publisher(broker, "MODE quiet\nKEEP;count=100000000 t");
  publish_bulk_messages(publisher, 0, kBulkMessages / 2);
  auto reader = subscriber(broker, "nothing");
  reader.run("SUBSCRIBE;after=0 t");
  // A live subscriber that read nothing would stop this publisher, and then be cut off.
  publish_bulk_messages(publisher, kBulkMessages / 2, kBulkMessages);
  EXPECT_LT(counter(publisher.client(), "memory_backlog"), 3 * kMiB);

  std::atomic<std::size_t> read = 0;
  auto live = std::async(std::launch::async, [&] {
    std::size_t sent = kBulkMessages;
    for (int caught_up = 0; caught_up < 20 && read != SIZE_MAX;
         caught_up += read + 5 >= sent ? 1 : 0) {
      publisher.must(repeated("PUBLISH t live\n", 5));
      sent += 5;
    }
    publisher.must("PUBLISH t end");
    return sent;
  });
  Pace pace(32 * kMiB);
  std::string line;
  while ((line = reader.read_line()) ==
         kept(seqs[read + 1], read < kBulkMessages ? bulk_message("t", read) : "t live")) {
    pace.take(line.size());
    ++read;
  }
  read = SIZE_MAX;
  EXPECT_EQ(line.substr(0, 80), kept(seqs[live.get() + 1], "t end"));
  EXPECT_EQ(reader.sync(), Lines{});
}

TEST(History, AGapAmongThousandsOfTopicsIsStillAnError) {
  const Broker broker;
  const Seqs seqs(broker);
  Worker publisher(broker, "MODE quiet\nKEEP;count=1 t.*");
  std::string lines;
  for (int topic = 0; topic < 6000; ++topic) lines += "PUBLISH t." + std::to_string(topic) + " x\n";
  publisher.must(lines + "PUBLISH t.z old\nPUBLISH t.z new\n");
  auto reader = subscriber(broker, "nothing");
  EXPECT_THAT(reader.ask("SUBSCRIBE;" + seqs.after(1) + " t.*"), StartsWith("-ERR gap"));
  EXPECT_THAT(reader.ask("UNSUBSCRIBE t.*"), StartsWith("-ERR not-subscribed"));
}

TEST(History, AReaderThatTrimmingOvertakesGetsANotice) {
  const Broker broker;
  const Seqs seqs(broker);
  constexpr std::size_t kBulkMessages = 16 * kMiB / kBulkMessageSize;
  Worker publisher(broker, "MODE quiet\nKEEP;count=" + std::to_string(kBulkMessages) + " t");
  publish_bulk_messages(publisher, 0, kBulkMessages);
  auto reader = subscriber(broker, "nothing");
  reader.run("SUBSCRIBE;after=0 t");
  publisher.must(repeated("PUBLISH t new\n", kBulkMessages));

  std::size_t read = 0;
  std::string line;
  while ((line = reader.read_line()) == kept(seqs[read + 1], bulk_message("t", read))) ++read;
  EXPECT_THAT(line.substr(0, 80), StartsWith("NOTICE gap t "));
  for (std::size_t i = 1; i <= kBulkMessages; ++i) {
    ASSERT_EQ(reader.read_line(), kept(seqs[kBulkMessages + i], "t new"));
  }
}

}  // namespace
}  // namespace holler::test
