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
  ReplyQueue::Entry& first = queue.add_entry("first\n");
  queue.add_reply("PONG\n", pool);
  queue.add_entry("second\n").is_answered = true;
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
  queue.add_entry("").is_answered = true;
  ReplyQueue::Entry& several = queue.add_entry("replaced\n");
  queue.add_entry("unanswered\n");
  queue.add_reply("PONG\n", pool);
  several.lines = "+OK\n-ERR\n+OK\n";
  several.is_answered = true;
  EXPECT_EQ(queue.send_ready(output), 0U);
  EXPECT_EQ(output.bytes, "+OK\n-ERR\n+OK\n");
  EXPECT_FALSE(queue.empty());
}

}  // namespace
}  // namespace holler::line
