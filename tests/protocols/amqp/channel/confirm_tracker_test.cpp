#include "broker/protocols/amqp/channel/confirm_tracker.h"

#include <gtest/gtest.h>

#include <string>

namespace holler::amqp {
namespace {

class AmqpConfirmTracker : public testing::Test {
 protected:
  AmqpConfirmTracker() { tracker.enable(); }

  void publish_live() {
    tracker.add_publish();
    tracker.accept_latest();
  }
  void publish_to_engine(int count) {
    for (int i = 0; i < count; ++i) tracker.add_publish();
    tracker.add_command();
  }
  static std::string describe(const auto& confirm) {
    return (confirm.multiple ? "up to " : "") + std::to_string(confirm.delivery_tag);
  }
  std::string ack() { return tracker.has_ack() ? describe(tracker.take_ack()) : "none"; }

  ConfirmTracker tracker;
};

TEST_F(AmqpConfirmTracker, CoversSeveralPublishesWithOneAck) {
  publish_live();
  EXPECT_EQ(ack(), "1");
  publish_live();
  publish_live();
  EXPECT_EQ(ack(), "up to 3");
  EXPECT_EQ(ack(), "none");
}

TEST_F(AmqpConfirmTracker, HoldsALivePublishBehindAnUnansweredOne) {
  publish_to_engine(2);
  publish_live();
  publish_to_engine(1);
  EXPECT_EQ(ack(), "none");
  tracker.finish_command();
  EXPECT_EQ(ack(), "up to 3");
  EXPECT_FALSE(tracker.is_idle());
  tracker.finish_command();
  EXPECT_EQ(ack(), "4");
  EXPECT_TRUE(tracker.is_idle());
}

TEST_F(AmqpConfirmTracker, AcksAroundARejectedPublish) {
  publish_to_engine(4);
  tracker.accept_up_to(2);
  EXPECT_EQ(ack(), "up to 2");
  EXPECT_EQ(describe(tracker.reject(3, 3)), "3");
  tracker.finish_command();
  EXPECT_EQ(ack(), "4");
}

TEST_F(AmqpConfirmTracker, NeverAcksWhatWasRejected) {
  publish_to_engine(3);
  EXPECT_EQ(describe(tracker.reject(1, 3)), "up to 3");
  tracker.finish_command();
  EXPECT_EQ(ack(), "none");
}

TEST_F(AmqpConfirmTracker, TracksAnswersButAcksNothingWhileDisabled) {
  publish_to_engine(2);
  tracker.disable();
  tracker.finish_command();
  publish_live();
  EXPECT_EQ(ack(), "none");
  EXPECT_EQ(tracker.answered(), 2U);
}

TEST_F(AmqpConfirmTracker, NumbersFromTheFirstConfirmSelect) {
  tracker = {};
  publish_live();
  tracker.enable();
  publish_live();
  EXPECT_EQ(ack(), "1");
  tracker.enable();
  publish_live();
  EXPECT_EQ(ack(), "2");
}

}  // namespace
}  // namespace holler::amqp
