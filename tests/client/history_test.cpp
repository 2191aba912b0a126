// Subscriptions that start in history, and resume.

#include <filesystem>
#include <fstream>

#include "tests/client/fixture.h"
#include "tests/support/seqs.h"

namespace holler::test {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

// It keeps five of each "h.*".
class History : public ProxyTest {
 protected:
  History() { admin.keep("h.*", {.count = 5}); }

  void publish(std::string_view topic, std::string_view letters) {
    for (const char letter : letters) admin.publish(topic, {&letter, 1});
    admin.flush();
  }
  // All payloads up to a live one that is published now.
  std::string read(Inbox& inbox) {
    publish("h.end", ".");
    std::string text;
    while (!text.ends_with('.')) text += next_payload(inbox);
    return text;
  }
  void while_away(auto action) {
    take_down(reader);
    action();
    proxy.set_down(false);
    EXPECT_THAT(events.await(2), ElementsAre("down disconnected", "up"));
  }

  Seqs seqs{broker};
  Client admin = connect();
  Client reader = through_proxy(recording_options());
};

TEST_F(History, CanBeReadWithoutGoingOnLive) {
  const auto read_all = [&](std::string_view pattern, SubscribeOptions options) {
    options.history_only = true;
    Inbox inbox = reader.subscribe(pattern, options);
    std::string text;
    const Error end = error_of([&] {
      for (int i = 0; i < 100; ++i) text += next_payload(inbox);
    });
    EXPECT_EQ(end.code(), "end-of-history");
    return text;
  };
  EXPECT_EQ(read_all("h.*", {.after = 0}), "");
  publish("h.a", "abc");
  publish("h.b", "d");
  EXPECT_EQ(read_all("h.*", {.after = 0}), "abcd");
  EXPECT_EQ(read_all("h.a", {.last = 2}), "bc");
  EXPECT_EQ(read_all("h.a", {.last = 0}), "");
  EXPECT_EQ(CODE_OF(reader.subscribe("h.a", {.history_only = true})), "syntax");
  EXPECT_EQ(
      CODE_OF(reader.subscribe("h.a", [](const Message&) {}, {.last = 1, .history_only = true})),
      "syntax");
}

// The broker's answer and its first delivery are two frames, and a break can fall between them.
TEST_F(History, StartsFromLastOrAfterAndGoesOnLive) {
  publish("h.a", "abc");
  publish("h.b", "de");
  auto current = reader.subscribe("h.*", {.last = 1});
  auto rest = reader.subscribe("h.a", {.after = seqs[1]});
  EXPECT_EQ(read(current), "ce.");
  publish("h.a", "fg");
  for (const unsigned nth : {2U, 3U, 7U, 8U}) {
    EXPECT_EQ(rest.next(kWaitTimeout).value().seq(), seqs[nth]);
  }
  EXPECT_EQ(CODE_OF(reader.subscribe("other", {.last = 1})), "not-kept");
  EXPECT_EQ(CODE_OF(reader.subscribe("h.a", {.last = 1, .after = 1})), "syntax");
}

TEST_F(History, RulesAreListedAndForgotten) {
  admin.keep("h.*", {.age = 1h});
  const KeepRule rule = admin.storage().kept.at(0);
  EXPECT_EQ(std::tie(rule.pattern, rule.settings.count, rule.settings.age),
            std::tuple("h.*", 5U, 1h));
  admin.forget("h.*");
  EXPECT_TRUE(admin.storage().kept.empty());
}

TEST_F(History, ResumesWithNoGapOrRepeatWhetherOrNotItHasSeenAnything) {
  publish("h.a", "ab");
  auto seen = reader.subscribe("h.*", {.last = 1});
  EXPECT_EQ(next_payload(seen), "b");
  auto from_now = reader.subscribe("h.*", {.last = 0});
  auto empty = reader.subscribe("h.b", {.last = 1});
  while_away([&] { publish("h.b", "cde"); });
  EXPECT_EQ(read(seen), "cde.");
  EXPECT_EQ(read(from_now), "cde.");
  EXPECT_EQ(next_payload(empty), "c");
  EXPECT_EQ(seen.gaps() + from_now.gaps() + empty.gaps(), 0U);
}

TEST_F(History, AGapIsReportedAndWhatRemainsComesWithoutRepeats) {
  publish("h.old", "x");
  auto inbox = reader.subscribe("h.*", {.after = 0});
  EXPECT_EQ(next_payload(inbox), "x");
  while_away([&] { publish("h.a", "1234567"); });
  EXPECT_EQ(read(inbox), "34567.");
  EXPECT_EQ(inbox.gaps(), 1U);
  EXPECT_THAT(errors.await(1), ElementsAre(StartsWith("gap: the subscription to h.*")));
}

TEST_F(History, AGapIsReportedEvenIfTheBrokerHadNoHistoryBefore) {
  auto inbox = reader.subscribe("h.*", {.last = 1});
  while_away([&] { publish("h.a", "1234567"); });
  EXPECT_EQ(read(inbox), "34567.");
  EXPECT_EQ(inbox.gaps(), 1U);
}

TEST_F(History, RestartsAreNoGapForAReaderThatHasSeenNothing) {
  auto inbox = reader.subscribe("h.*", {.last = 1});
  while_away([&] {
    admin.close();
    broker.restart();
    broker.restart();
    admin = connect();
    publish("h.a", "ab");
  });
  EXPECT_EQ(read(inbox), "ab.");
  EXPECT_EQ(inbox.gaps(), 0U);
}

TEST_F(History, ARestoreIsReportedOnceThoughTheTopicStaysQuiet) {
  const ScratchDirectory backups;
  publish("h.behind", "a");
  auto behind = reader.subscribe("h.behind", {.after = 0});
  auto ahead = reader.subscribe("h.ahead", {.after = 0});
  std::ofstream copy(backups.path() / "copy", std::ios::binary);
  admin.backup([&](std::string_view bytes) { copy << bytes; });
  copy.close();
  publish("h.ahead", "b");
  EXPECT_EQ(next_payload(behind) + next_payload(ahead), "ab");

  take_down(reader);
  admin.close();
  broker.stop();
  std::filesystem::copy_file(backups.path() / "copy", broker.data() / "holler.db",
                             std::filesystem::copy_options::overwrite_existing);
  broker.restart();
  admin = connect();
  for (int round = 0; round < 3; ++round) {
    if (round > 0) take_down(reader);
    proxy.set_down(false);
    events.await(2U * static_cast<unsigned>(round + 1));
    // Replays run in the order asked, so those two are over once this one has delivered.
    auto later = reader.subscribe("h.behind", {.last = 1});
    EXPECT_EQ(next_payload(later), "a");
    EXPECT_EQ(std::pair(behind.gaps(), ahead.gaps()), std::pair(1UL, 1UL)) << round;
  }
  publish("h.behind", "c");
  publish("h.ahead", "d");
  EXPECT_EQ(next_payload(behind) + next_payload(ahead), "cd");
}

TEST_F(History, AGapAtTheStartIsThrown) {
  publish("h.a", "1234567");
  EXPECT_EQ(CODE_OF(reader.subscribe("h.*", {.after = seqs[1]})), "gap");
  EXPECT_EQ(CODE_OF(reader.subscribe("h.*", {.after = seqs[1000]})), "gap");
}

}  // namespace
}  // namespace holler::test
