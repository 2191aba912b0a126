#include "broker/protocols/line/reply_queue.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/protocols/recorded_output.h"

namespace holler::line {
namespace {

TEST(ReplyQueue, SendsNothingBeforeTheFirstEntryIsAnswered) {
  core::BlockPool pool;
  ReplyQueue queue;
  RecordedOutput output;
  ReplyQueue::Entry& first = *queue.add_entry({1}, "first\n");
  queue.add_reply("PONG\n", pool);
  queue.add_entry({2}, "second\n")->is_answered = true;
  EXPECT_EQ(queue.send_ready(output), 0U);
  EXPECT_EQ(output.bytes, "");

  first.is_answered = true;
  EXPECT_EQ(queue.send_ready(output), 5U);
  EXPECT_EQ(output.bytes, "first\nPONG\nsecond\n");
  EXPECT_TRUE(queue.empty());
}

TEST(ReplyQueue, AnEntryMayHaveManyLinesOrNone) {
  core::BlockPool pool;
  ReplyQueue queue;
  RecordedOutput output;
  queue.add_entry({1}, "")->is_answered = true;
  ReplyQueue::Entry& several = *queue.add_entry({2}, "replaced\n");
  queue.add_entry({3}, "unanswered\n");
  queue.add_reply("PONG\n", pool);
  several.lines = "+OK\n-ERR\n+OK\n";
  several.is_answered = true;
  EXPECT_EQ(queue.send_ready(output), 0U);
  EXPECT_EQ(output.bytes, "+OK\n-ERR\n+OK\n");
  EXPECT_FALSE(queue.empty());
}

TEST(ReplyQueue, ARunIsConsecutiveEntriesOfOneCommandWithTheSameReply) {
  core::BlockPool pool;
  ReplyQueue queue;
  const ReplyQueue::Entry* run = queue.add_entry({1, 0}, "+OK");
  EXPECT_EQ(queue.add_entry({1, 1}, "+OK"), nullptr);
  EXPECT_NE(queue.add_entry({1, 2}, ""), nullptr);
  EXPECT_NE(queue.add_entry({2, 3}, ""), nullptr);
  queue.add_reply("PONG\n", pool);
  EXPECT_NE(queue.add_entry({2, 4}, ""), nullptr);
  EXPECT_EQ(run->count, 2U);
}

}  // namespace
}  // namespace holler::line
