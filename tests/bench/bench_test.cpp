// The benchmark is only worth its checks, so these show that each of them can fail.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>

#include "proto/codec.h"
#include "tests/bench/frame_dialect.h"
#include "tests/bench/results.h"
#include "tests/bench/wires.h"

namespace holler::bench {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Checker : public testing::TestWithParam<const Wire*> {
 protected:
  void SetUp() override { use({}); }

  void use(Shape shape) {
    shape.payload = 16;
    shape.in_flight = kKiB;
    workload = one_topic(shape);
    dialect = tape_dialect(wire, workload);
  }

  std::string delivery(std::size_t index, std::size_t publisher = 0) const {
    const Feed& feed = workload.feeds[publisher];
    return wire.delivery(feed[index % feed.size()], workload.audiences[0].patterns[0], 0);
  }

  std::string pong() const {
    return std::string(std::ranges::find(wire.replies, true, &Reply::is_pong)->start);
  }

  std::uint64_t accepted(const std::string& bytes) const {
    const auto session = dialect->subscriber(0);
    session->read(bytes);
    return session->delivered();
  }

  const Wire& wire = *GetParam();
  Workload workload;
  std::unique_ptr<Dialect> dialect;
};

TEST_P(Checker, AcceptsRoundsOfTheFeedWithRepliesBetweenCutAtEveryByte) {
  const std::size_t count = 2 * workload.feeds[0].size() + 1;
  std::string stream;
  for (std::size_t index = 0; index < count; ++index) {
    stream += delivery(index) + (index == 5 ? pong() : "");
  }
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    const auto session = dialect->subscriber(0);
    const std::size_t used = session->read(stream.substr(0, cut));
    ASSERT_EQ(used + session->read(stream.substr(used)), stream.size()) << cut;
    ASSERT_EQ(session->delivered(), count) << cut;
    ASSERT_EQ(session->pongs(), 1) << cut;
  }
}

TEST_P(Checker, RefusesLossRepetitionAndReordering) {
  EXPECT_THROW(accepted(delivery(0) + delivery(2)), std::runtime_error);
  EXPECT_THROW(accepted(delivery(0) + delivery(0)), std::runtime_error);
  EXPECT_THROW(accepted(delivery(1) + delivery(0)), std::runtime_error);
}

TEST_P(Checker, RefusesAChangeToAnyByte) {
  const std::string stream = delivery(0) + delivery(1) + delivery(2);
  for (std::size_t index = 0; index < stream.size(); ++index) {
    std::string changed = stream;
    changed[index] ^= 1;
    EXPECT_THROW(accepted(changed), std::runtime_error) << index;
  }
}

TEST_P(Checker, LetsPublishersInterleaveButHoldsEachToItsOrder) {
  use({.publishers = 2});
  EXPECT_EQ(accepted(delivery(0, 1) + delivery(0, 0) + delivery(1, 0) + delivery(1, 1)), 4);
  EXPECT_THROW(accepted(delivery(0, 1) + delivery(1, 0)), std::runtime_error);
}

INSTANTIATE_TEST_SUITE_P(Wires, Checker,
                         testing::Values(&line_wire(), &nats_wire(), &redis_wire(), &mqtt_wire(),
                                         &relay_wire()));

class FrameChecker : public testing::Test {
 protected:
  // One batch, written by the generated code.
  std::string delivery(std::size_t first, std::size_t count, std::size_t publisher = 0) const {
    v1::ServerFrame frame;
    frame.mutable_delivery()->set_subscription(1);
    v1::Batch& batch = *frame.mutable_delivery()->add_batches();
    const Feed& feed = workload.feeds[publisher];
    for (std::size_t index = first; index < first + count; ++index) {
      const Message& message = feed[index % feed.size()];
      batch.set_topic(message.topic);
      *batch.mutable_payloads() += message.payload;
      if (count > 1) batch.add_sizes(static_cast<std::uint32_t>(message.payload.size()));
    }
    std::string bytes;
    wire::append_frame(frame, bytes);
    return bytes;
  }

  std::uint64_t accepted(const std::string& bytes) const {
    const auto session = dialect->subscriber(0);
    session->read(bytes);
    return session->delivered();
  }

  const Workload workload = one_topic({.publishers = 2, .payload = 16, .in_flight = kKiB});
  const std::unique_ptr<Dialect> dialect = frame_dialect(workload);
};

TEST_F(FrameChecker, AcceptsAnyBatchingCutAtEveryByte) {
  const std::string stream = delivery(0, 1) + delivery(0, 2, 1) + delivery(1, 20) + delivery(21, 1);
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    const auto session = dialect->subscriber(0);
    const std::size_t used = session->read(stream.substr(0, cut));
    ASSERT_EQ(used + session->read(stream.substr(used)), stream.size()) << cut;
    ASSERT_EQ(session->delivered_from(0), 22) << cut;
    ASSERT_EQ(session->delivered_from(1), 2) << cut;
  }
}

TEST_F(FrameChecker, RefusesLossRepetitionAndAChangeToAnyByte) {
  EXPECT_THROW(accepted(delivery(0, 2) + delivery(3, 2)), std::runtime_error);
  EXPECT_THROW(accepted(delivery(0, 2) + delivery(1, 2)), std::runtime_error);
  const std::string stream = delivery(0, 1) + delivery(1, 3);
  for (std::size_t index = 0; index < stream.size(); ++index) {
    std::string changed = stream + delivery(4, 1);
    changed[index] ^= 1;
    EXPECT_THROW(accepted(changed), std::exception) << index;
  }
}

class RigOnRelay : public testing::Test {
 protected:
  const Contestant relay = all_contestants({.relay = RELAY_PATH}).back();
  const Trial trial{&relay, Placement::anywhere().broker, Seconds(0.01)};
  const Broker broker = trial.start();
};

TEST_F(RigOnRelay, DeliversMoreThanAWindowToEverySubscriber) {
  Rig rig = trial.connect(broker, one_topic({.subscribers = 3}));
  const std::size_t count = 2 * rig.workload().window + 1;
  rig.deliver(count);
  rig.audit();
  EXPECT_EQ(rig.delivered(), 3 * count);
}

TEST_F(RigOnRelay, AuditFindsDeliveriesThatWereNotDue) {
  Workload workload = one_topic({.subscribers = 3});
  workload.fan_out = 2;
  Rig rig = trial.connect(broker, workload);
  rig.deliver(1);
  EXPECT_THAT([&] { rig.audit(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("3 deliveries came, but 2 were due")));
}

TEST(QueueWorker, AcknowledgesOnlyTheJobThatIsDue) {
  const Feed feed{{"bench", "one"}, {"bench", "two"}};
  const auto holler = holler_worker(feed);
  holler->read("JOB;attempt=1;id=7 bench one\n");
  EXPECT_TRUE(holler->output().ends_with("ACK 7\n"));
  EXPECT_THROW(holler->read("JOB;id=8 bench one\n"), std::runtime_error);
  EXPECT_THROW(holler->read("-ERR no-job\n"), std::runtime_error);

  const std::string first =
      "*1\r\n*2\r\n$5\r\nbench\r\n*1\r\n*2\r\n$3\r\n7-0\r\n" + resp_array({"p", "one"});
  const auto redis = redis_worker(feed);
  redis->read(first);
  EXPECT_NE(redis->output().find(resp_array({"XACK", "bench", "workers", "7-0"})),
            std::string::npos);
  EXPECT_THROW(redis->read(first), std::runtime_error);
}

// The values are those of holler, nats, redis and mosquitto, or of the first few.
Judgement judged(const Figure& figure, const std::vector<double>& values) {
  std::vector<Contestant> contestants = all_contestants({});
  std::erase_if(contestants, [](const Contestant& one) { return one.role == Role::kVariant; });
  const Row row{.figures = {figure}};
  RowResult result{&row};
  for (std::size_t index = 0; index < values.size(); ++index) {
    result.entries.push_back({&contestants[index], {Sample{{values[index]}}}});
  }
  return judge(result, 0);
}

TEST(Judge, HoldsARateAgainstTheFastestPeer) {
  const Figure rate{"rate", kPerSecond, times_best_peer(6)};
  EXPECT_EQ(judged(rate, {60, 5, 10, 1}).ratio, "6× redis");
  EXPECT_EQ(judged(rate, {60, 5, 10, 1}).verdict, "met");
  EXPECT_EQ(judged(rate, {59, 5, 10, 1}).verdict, "**missed**");
  EXPECT_EQ(judged(rate, {59, 5}).verdict, "met against 1 of 3 peers");
  EXPECT_EQ(judged(rate, {59}).verdict, "");

  const Figure named{"", kPerSecond, times_peer("nats", 6)};
  EXPECT_EQ(judged(named, {30, 5, 10}).ratio, "6× nats");
  EXPECT_EQ(judged(named, {30, 5, 10}).verdict, "met");
  EXPECT_EQ(judged(named, {29, 5, 1}).verdict, "**missed**");
}

TEST(Judge, HoldsATimeAgainstTheQuickestPeerAndASizeAgainstItsBound) {
  const Figure time{"time", kMicroseconds, times_best_peer(1.05)};
  EXPECT_EQ(judged(time, {104, 300, 200, 100}).verdict, "met");
  EXPECT_EQ(judged(time, {106, 300, 200, 100}).verdict, "**missed**");
  const Figure size{"size", kBytes, absolute(1600)};
  EXPECT_EQ(judged(size, {1600, 800}).verdict, "met");
  EXPECT_EQ(judged(size, {1601, 20'000}).verdict, "**missed**");
}

TEST(Quantile, InterpolatesBetweenSortedValues) {
  EXPECT_DOUBLE_EQ(median({9, 1, 4}), 4);
  EXPECT_DOUBLE_EQ(median({4, 2}), 3);
  EXPECT_DOUBLE_EQ(quantile({100, 0}, 0.99), 99);
  EXPECT_DOUBLE_EQ(quantile({7}, 0.999), 7);
}

}  // namespace
}  // namespace holler::bench
