#include "client/src/send/send_queue.h"

#include "proto/codec.h"
#include "proto/splitter.h"
#include "tests/client/fixture.h"

namespace holler::test {
namespace {

class SendQueueTest : public testing::Test {
 protected:
  void connect(std::uint32_t credit = 1 << 20) {
    v1::Welcome welcome;
    welcome.set_credit(credit);
    welcome.mutable_limits()->set_max_frame(1 << 20);
    welcome.mutable_limits()->set_max_values(wire::kMaxValues);
    welcome.mutable_limits()->set_max_headers(100);
    queue.on_connected("url", welcome, ++connections);
  }
  void disconnect() {
    queue.on_connection_lost();
    queue.on_disconnected({"disconnected", "cut"});
  }
  void publish(std::string_view payload, const PublishOptions& options = {}) {
    queue.add_message("t", payload, options, nullptr);
  }
  void settle(std::uint64_t job, v1::Settle::Verdict kind) {
    queue.add_settlement({job, connections}, {kind}, nullptr);
  }
  std::shared_ptr<detail::FutureState> answer(std::uint64_t id) {
    v1::Result result;
    result.set_id(id);
    return queue.on_result(result).state;
  }

  // Each frame that can be sent now: its id, and then its batches or its jobs.
  Strings sent() {
    std::string bytes;
    queue.take_frames(queue.prepare_to_send(), bytes);
    Strings frames;
    wire::Splitter splitter;
    for (std::string_view rest = bytes; !rest.empty();) {
      v1::ClientFrame frame;
      EXPECT_TRUE(wire::parse(splitter.next(rest, bytes.size()).body, frame));
      std::string& text = frames.emplace_back(
          std::to_string(frame.publish().id() + frame.settle().id() + frame.get_stats().id()));
      for (const v1::Batch& batch : frame.publish().batches()) text += ' ' + batch.payloads();
      for (const std::uint64_t job : frame.settle().jobs()) text += " job" + std::to_string(job);
    }
    return frames;
  }

  Strings errors;
  std::uint64_t connections = 0;
  detail::SendQueue queue{[this](const Error& error) { errors.emplace_back(error.code()); }};
};

TEST_F(SendQueueTest, MessagesShareABatchOnlyIfTheirOptionsAreEqualAndHaveNoId) {
  connect();
  publish("a");
  publish("b");
  publish("c", {.key = "k"});
  publish("d", {.key = "k"});
  publish("e", {.headers = {{"h", "v"}}});
  publish("f", {.id = "1"});
  publish("g", {.id = "1"});
  EXPECT_EQ(sent(), (Strings{"1 ab cd e", "2 f g"}));
}

TEST_F(SendQueueTest, WithFourFramesUnansweredTheNextFillsUntilAResult) {
  connect();
  for (int i = 0; i < 4; ++i) {
    publish("x");
    EXPECT_EQ(sent().size(), 1);
  }
  publish("a");
  EXPECT_EQ(sent(), Strings{});
  publish("b");
  answer(1);
  EXPECT_EQ(sent(), Strings{"5 ab"});
  EXPECT_TRUE(queue.is_answered(1));
  EXPECT_FALSE(queue.is_answered(2));
}

TEST_F(SendQueueTest, WithoutCreditAnAckWaitsBehindThePublishButATouchDoesNot) {
  connect(/*credit=*/0);
  publish("a");
  settle(7, v1::Settle::ACK);
  settle(8, v1::Settle::ACK);
  settle(9, v1::Settle::TOUCH);
  EXPECT_EQ(sent(), Strings{"0 job9"});
  EXPECT_FALSE(queue.take_progress());
  queue.on_credit(1);
  EXPECT_EQ(sent(), (Strings{"1 a", "2 job7 job8"}));
  EXPECT_TRUE(queue.take_progress());
  EXPECT_EQ(queue.buffered_bytes(), 0);
}

TEST_F(SendQueueTest, AfterADisconnectOnlyMessagesWithAnIdAreResentAndTheyGoFirst) {
  connect();
  publish("plain");
  publish("safe", {.id = "1"});
  EXPECT_EQ(sent().size(), 2);
  publish("unsent");
  settle(7, v1::Settle::ACK);
  disconnect();
  EXPECT_EQ(errors, (Strings{"unknown-outcome", "no-job"}));
  EXPECT_FALSE(queue.is_sent(2));
  connect();
  EXPECT_EQ(sent(), (Strings{"2 safe", "3 unsent"}));
}

TEST_F(SendQueueTest, AnAckOnTheOldConnectionWaitsForThePublishesBeforeIt) {
  connect();
  v1::Welcome welcome;
  welcome.set_credit(1000);
  *welcome.mutable_limits() = queue.limits();
  queue.on_moved("other", welcome, connections + 1);
  publish("result");
  settle(7, v1::Settle::ACK);
  std::string old_frames;
  EXPECT_EQ(sent(), Strings{"1 result"});
  queue.take_old_frames(old_frames);
  EXPECT_EQ(old_frames, "");

  answer(1);
  EXPECT_EQ(sent(), Strings{});
  queue.take_old_frames(old_frames);
  EXPECT_NE(old_frames, "");
  EXPECT_TRUE(queue.needs_old_connection());
  answer(2);
  EXPECT_FALSE(queue.needs_old_connection());
}

TEST_F(SendQueueTest, APauseHoldsOnlyTheAcksThatFollowAPublish) {
  connect();
  queue.set_paused(true);
  settle(7, v1::Settle::ACK);
  EXPECT_EQ(sent(), Strings{"1 job7"});
  EXPECT_TRUE(queue.has_all_publish_answers());
  publish("result");
  settle(8, v1::Settle::ACK);
  EXPECT_EQ(sent(), Strings{});
  queue.set_paused(false);
  EXPECT_EQ(sent(), (Strings{"2 result", "3 job8"}));
  EXPECT_FALSE(queue.has_all_publish_answers());
}

TEST_F(SendQueueTest, AJobIsRenewedWhileItsAckWaitsBehindAPublish) {
  connect(/*credit=*/0);
  const auto lease =
      std::make_shared<detail::Lease>(1min, std::make_shared<detail::ConsumerLoad>());
  publish("result");
  queue.add_settlement({.id = 7, .connection = connections, .lease = lease}, {v1::Settle::ACK},
                       nullptr);
  EXPECT_EQ(sent(), Strings{});
  EXPECT_FALSE(lease->is_finished());
  queue.on_credit(1000);
  EXPECT_EQ(sent(), (Strings{"1 result", "2 job7"}));
  EXPECT_TRUE(lease->is_finished());
}

TEST_F(SendQueueTest, ACallGetsItsIdUnlessItExpiredFirst) {
  connect();
  v1::ClientFrame query;
  query.mutable_get_stats();
  const auto expired = std::make_shared<detail::FutureState>();
  const auto timely = std::make_shared<detail::FutureState>();
  queue.add_call(query, detail::Clock::now() - 1s, expired);
  queue.add_call(query, detail::deadline_after(1h), timely);
  EXPECT_EQ(answer(2), nullptr);
  EXPECT_EQ(sent(), Strings{"2"});
  EXPECT_EQ(CODE_OF(expired->get()), "timeout");
  EXPECT_EQ(answer(2), timely);
}

}  // namespace
}  // namespace holler::test
