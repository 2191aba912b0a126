#include "broker/protocols/amqp/deferred_frames.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "broker/protocols/amqp/codec/methods.h"

namespace holler::amqp {
namespace {

TEST(AmqpDeferredFrames, ComeBackInOrderAndGiveTheirMemoryBack) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  DeferredFrames frames;
  std::deque<std::string> model;
  std::size_t bytes = 0;
  for (int step = 0; step < 5000 || !model.empty(); ++step) {
    if (step < 5000 && (model.empty() || random() % 5 < 3)) {
      model.push_back(std::to_string(step) + std::string(random() % (1U << random() % 16), 'x'));
      frames.push({FrameType::kBody, 1, model.back()});
      bytes += model.back().size();
    } else {
      ASSERT_EQ(frames.front().payload, model.front());
      bytes -= model.front().size();
      frames.pop();
      model.pop_front();
    }
    ASSERT_GE(frames.memory_used(), bytes);
  }
  EXPECT_TRUE(frames.empty());
  EXPECT_EQ(frames.memory_used(), 0U);
}

TEST(AmqpDeferredFrames, KnowWhichMethodsTheyHold) {
  DeferredFrames frames;
  const auto push = [&](MethodId id) {
    std::string payload;
    Writer(payload).field(id);
    frames.push({FrameType::kMethod, 1, payload});
  };
  push(BasicPublish::kId);
  frames.push({FrameType::kHeader, 1, "header"});
  EXPECT_TRUE(frames.has_only_publishes());
  push(ChannelClose::kId);
  push(ChannelOpen::kId);
  frames.pop();
  frames.pop();
  EXPECT_TRUE(frames.has_channel_close());
  frames.pop();
  EXPECT_FALSE(frames.has_channel_close());
  EXPECT_FALSE(frames.has_only_publishes());
  frames.pop();
  EXPECT_TRUE(frames.has_only_publishes());
}

}  // namespace
}  // namespace holler::amqp
