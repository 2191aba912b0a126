#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "proto/codec.h"
#include "proto/hello_sniffer.h"
#include "proto/splitter.h"
#include "tests/proto/sizes.h"
#include "tests/proto/split.h"

namespace holler::wire {
namespace {

using namespace std::string_literals;
using Strings = std::vector<std::string>;
using Result = HelloSniffer::Result;

TEST(Splitter, FindsTheSameFramesWhereverTheStreamIsCut) {
  const std::string large(128, '\x80');
  const std::string stream = "\x00\x02hi\x80\x01"s + large + "\x81\x80\x00z\x05tail"s;
  const std::string_view all = stream;
  for (std::size_t first = 0; first <= all.size(); ++first) {
    for (std::size_t second = first; second <= all.size(); ++second) {
      ASSERT_EQ(split({all.substr(0, first), all.substr(first, second - first), all.substr(second)},
                      large.size()),
                (Strings{"1:", "3:hi", "130:" + large, "4:z", "unfinished 4"}))
          << first << " " << second;
    }
  }
}

TEST(Splitter, RefusesASizeBeforeItsBytesCome) {
  EXPECT_EQ(split({"\x80\x01"}, 128), Strings{"unfinished 0"});
  EXPECT_EQ(split({"\x81\x01"}, 128), Strings{"too long"});
  EXPECT_EQ(split({"\xff\xff\xff\xff\x7f"}, UINT32_MAX), Strings{"too long"});
  EXPECT_EQ(split({"\x80\x80\x80\x80\x80"}, 128), Strings{"too long"});
}

TEST(Splitter, DoesNotCopyAWholeFrame) {
  const std::string_view stream = "\x02hi";
  std::string_view input = stream;
  EXPECT_EQ(Splitter().next(input, 2).body.data(), &stream[1]);
}

v1::ClientFrame publishing(const std::string& payloads, const std::vector<std::uint32_t>& sizes) {
  v1::ClientFrame frame;
  v1::Batch& batch = *frame.mutable_publish()->add_batches();
  batch.set_payloads(payloads);
  batch.mutable_sizes()->Add(sizes.begin(), sizes.end());
  return frame;
}

TEST(Parse, YieldsPayloadsOnlyIfTheirSizesAddUp) {
  const auto payloads = [](const std::vector<std::uint32_t>& sizes) {
    v1::ClientFrame frame;
    if (!parse(publishing("abc", sizes).SerializeAsString(), frame)) return Strings{};
    const v1::Batch& batch = frame.publish().batches(0);
    Strings found;
    for_each_payload(batch, [&](std::string_view payload) { found.emplace_back(payload); });
    EXPECT_EQ(message_count(batch), found.size());
    return found;
  };
  EXPECT_EQ(payloads({}), Strings{"abc"});
  EXPECT_EQ(payloads({1, 0, 2}), (Strings{"a", "", "bc"}));
  EXPECT_EQ(payloads({2}), Strings{});
  EXPECT_EQ(payloads({2, 2}), Strings{});
  EXPECT_EQ(payloads({UINT32_MAX, 4}), Strings{});

  v1::ServerFrame frame;
  frame.mutable_delivery()->add_batches()->add_sizes(1);
  EXPECT_FALSE(parse(frame.SerializeAsString(), frame));
}

TEST(Parse, LeavesNothingOfTheFrameBefore) {
  v1::ClientFrame rich = publishing("abc", {1, 2});
  rich.mutable_publish()->set_id(9);
  rich.mutable_publish()->mutable_batches(0)->add_headers()->set_name("n");
  const Strings bodies = {rich.SerializeAsString(), rich.SerializeAsString() + "\x78\x01",
                          publishing("", {}).SerializeAsString(), "\x3a\x00"s, ""};
  v1::ClientFrame reused;
  for (const std::string& before : bodies) {
    for (const std::string& body : bodies) {
      EXPECT_FALSE(parse(rich.SerializeAsString() + "\x0a", reused));
      ASSERT_TRUE(parse(before, reused) && parse(body, reused));
      EXPECT_EQ(reused.SerializeAsString(), body);
    }
  }
}

TEST(Parse, RefusesAFrameThatEndsEarly) {
  const std::string body = publishing("abc", {1, 2}).SerializeAsString();
  v1::ClientFrame frame;
  for (std::size_t size = 1; size < body.size(); ++size) {
    EXPECT_FALSE(parse(body.substr(0, size), frame)) << size;
  }
  EXPECT_FALSE(parse(body + "\x00more"s, frame));
  EXPECT_FALSE(parse(body + "\x0c", frame));
}

TEST(Values, AreCountedAtEveryDepth) {
  const auto too_many = [](auto fill) {
    v1::ClientFrame frame = publishing("", {});
    fill(*frame.mutable_publish()->mutable_batches(0), *frame.mutable_publish());
    return has_too_many_values(frame.SerializeAsString());
  };
  // The Publish and its first batch are two values, and a packed list is one more.
  for (const std::size_t total : {kMaxValues, kMaxValues + 1}) {
    const int more = static_cast<int>(total) - 2;
    const bool over = total > kMaxValues;
    EXPECT_EQ(over, too_many([&](auto& batch, auto&) { test::add_sizes(batch, more - 1, 300); }));
    EXPECT_EQ(over, too_many([&](auto& batch, auto&) {
                for (int i = 0; i < more; ++i) batch.add_headers();
              }));
    EXPECT_EQ(over, too_many([&](auto&, auto& publish) {
                for (int i = 0; i < more; ++i) publish.add_batches();
              }));
  }
  EXPECT_FALSE(too_many(
      [](auto& batch, auto&) { batch.set_payloads(std::string(4 * kMaxValues, '\x08')); }));
}

TEST(Values, IncludeUnknownFieldsAndThoseInGroups) {
  for (const std::string& field : {"\x78\x01"s, "\x7a\x00"s, "\x7d----"s, "\x79--------"s}) {
    std::string fields;
    for (std::size_t i = 0; i < kMaxValues; ++i) fields += field;
    EXPECT_FALSE(has_too_many_values(fields));
    EXPECT_TRUE(has_too_many_values(fields + field));
    EXPECT_TRUE(has_too_many_values("\x7b" + fields + "\x7c"));
  }
}

TEST(HelloSniffer, KnowsEveryHelloByItsThirdByte) {
  v1::ClientFrame frame;
  frame.mutable_hello()->set_version(std::string(kVersion));
  for (; frame.ByteSizeLong() <= kMaxHello; *frame.mutable_hello()->mutable_name() += 'n') {
    std::string bytes;
    append_frame(frame, bytes);
    HelloSniffer sniffer;
    ASSERT_EQ(sniffer.check(bytes.substr(0, 1)), Result::kUndecided);
    ASSERT_NE(sniffer.check(bytes.substr(1, 1)), Result::kOther);
    ASSERT_EQ(sniffer.check(bytes.substr(2, 1)), Result::kHello);
    ASSERT_EQ(sniffer.check("more"), Result::kHello);
  }
}

TEST(HelloSniffer, TakesNothingElseForOne) {
  for (const auto* opening : {"\n", "\n\x1a", "\r\n", "a\n", "é", "\xef\xbb\xbf", "\xff\xfb\x1f",
                              "GET", "\x16\x03\x01", "\x80\x39\x1a"}) {
    HelloSniffer sniffer;
    EXPECT_EQ(sniffer.check(opening), Result::kOther) << opening;
    EXPECT_EQ(sniffer.check("\x0d\x1a"), Result::kOther) << opening;
  }
}

}  // namespace
}  // namespace holler::wire
