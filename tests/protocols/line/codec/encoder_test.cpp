#include "broker/protocols/line/codec/encoder.h"

#include <gtest/gtest.h>

#include "broker/protocols/line/codec/escape.h"

namespace holler::line {
namespace {

using namespace std::string_view_literals;

std::string encoded(std::string_view topic, const core::Message& message,
                    core::Encoder encoder = encode_with_lf) {
  core::BlockPool pool;
  return std::string(encoder({.topic = topic, .messages = {&message, 1}}, pool).bytes());
}

TEST(Encoder, LeavesPlainPayloadsAlone) {
  EXPECT_EQ(encoded("t", {"a\\b\t£\xe9"}), "MESSAGE t a\\b\t£\xe9\n");
  EXPECT_EQ(encoded("t", {""}, encode_with_crlf), "MESSAGE t \r\n");
}

TEST(Encoder, EscapesTheOthers) {
  EXPECT_EQ(encoded("t", {"\\\n\r\0\x1b\x7f\xff\xc2\x9b\t£"sv}),
            "MESSAGE;escaped t \\\\\\n\\r\\x00\\x1b\\x7f\\xff\\xc2\\x9b\t£\n");
}

TEST(Encoder, CanEscapeWhatIsNotUtf8) {
  EXPECT_EQ(encoded("t", {"a\\b\t£😀"}, encode_as_utf8), "MESSAGE t a\\b\t£😀\n");
  EXPECT_EQ(encoded("t", {.payload = "\\£\xe9", .known_plain = true}, encode_as_utf8),
            "MESSAGE;escaped t \\\\£\\xe9\n");
  EXPECT_EQ(encoded("room", {"\xed\xa0\x80\n\xc2\x9b"}, encode_as_utf8),
            "SAY;escaped \\xed\\xa0\\x80\\n\\xc2\\x9b\n");
  EXPECT_EQ(encode_reply({"\xf0\x9f"}, Charset::kUtf8), "REPLY;escaped \\xf0\\x9f");
}

TEST(Encoder, PercentEncodesAttributes) {
  std::string headers;
  ASSERT_FALSE(core::append_header(headers, {"a=b", "x y;~"}));
  EXPECT_EQ(encoded("t", {"p", headers, "r/1"}), "MESSAGE;reply=r%2F1;h.a%3Db=x%20y%3B~ t p\n");
  EXPECT_EQ(encode_reply({"\n", headers}), "REPLY;escaped;h.a%3Db=x%20y%3B~ \\n");
}

TEST(Encoder, ChatIsBareUnlessItPosesAsTheBroker) {
  for (const std::string text : {"hello", "", "+1", "JOBS", "pong", "SAYS who"}) {
    EXPECT_EQ(encoded("room", {text}), text + "\n");
  }
  for (const std::string text : {"+OK", " \t-ERR x", "MESSAGE;a", "JOB1", "PONG", "SAY x"}) {
    EXPECT_EQ(encoded("room", {text}), "SAY " + text + "\n");
  }
  EXPECT_EQ(encoded("room", {"\x1b[2J"}), "SAY;escaped \\x1b[2J\n");
}

TEST(Escape, RefusesBrokenSequences) {
  std::string out;
  for (const auto* text : {"\\", "\\q", "\\x", "\\x1", "\\x1g", "\\x-1"}) {
    EXPECT_FALSE(unescape(text, out)) << text;
  }
  ASSERT_TRUE(unescape("\\xAb\\\\n", out));
  EXPECT_EQ(out, "\xab\\n");
}

}  // namespace
}  // namespace holler::line
