#include "broker/net/outbox.h"

#include <gtest/gtest.h>

#include <random>

namespace holler::net {
namespace {

core::Block block_of(std::string_view bytes, core::BlockPool& pool) {
  core::Block block = pool.take(bytes.size());
  std::ranges::copy(bytes, block.append(bytes.size()));
  return block;
}

std::string drain(Outbox& outbox) {
  std::string bytes;
  while (!outbox.empty()) bytes += outbox.pop().bytes();
  return bytes;
}

TEST(Outbox, SharingABlockNeverLeaksOneClientsBytesToAnother) {
  std::mt19937 random(3);  // NOLINT(*-random-generator-seed)
  core::BlockPool pool;
  std::array<Outbox, 3> outboxes;
  std::array<std::string, 3> expected;
  std::array<std::string, 3> received;
  for (int step = 0; step < 2000; ++step) {
    const std::string text(1 + random() % (step % 10 == 0 ? 9000 : 90),
                           static_cast<char>('a' + step % 26));
    const core::Block block = block_of(text, pool);
    for (std::size_t i = 0; i < outboxes.size(); ++i) {
      const std::string prefix = random() % 2 == 0 ? "" : std::to_string(i);
      if (random() % 2 == 0) {
        outboxes[i].push(prefix, block, pool);
        expected[i] += prefix + text;
      }
      if (random() % 3 == 0 && !outboxes[i].empty()) received[i] += outboxes[i].pop().bytes();
      ASSERT_EQ(outboxes[i].size(), expected[i].size() - received[i].size());
    }
  }
  for (std::size_t i = 0; i < outboxes.size(); ++i) {
    EXPECT_TRUE(received[i] + drain(outboxes[i]) == expected[i]);
  }
  EXPECT_EQ(pool.bytes_in_use(), 0);
}

TEST(Outbox, CountsALargePayloadOnceForAllItsReaders) {
  core::BlockPool pool;
  std::vector<Outbox> outboxes(100);
  const core::Block block = block_of(std::string(1'000'000, 'x'), pool);
  for (Outbox& outbox : outboxes) outbox.push({}, block, pool);
  EXPECT_EQ(pool.bytes_in_use(), 1'000'000);
}

TEST(Outbox, TruncatesBetweenFrames) {
  core::BlockPool pool;
  const std::string body(5000, 'b');
  Outbox outbox;
  outbox.push("first", block_of(body, pool), pool);
  outbox.push("second", block_of(body + body + body, pool), pool);
  std::string sent(outbox.pop().bytes());
  outbox.truncate();
  sent += drain(outbox);
  EXPECT_TRUE(sent == "first" + body) << sent.size();
}

}  // namespace
}  // namespace holler::net
