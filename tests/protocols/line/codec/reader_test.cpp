#include <gtest/gtest.h>

#include "tests/protocols/line/codec/transcript.h"

namespace holler::line {
namespace {

using namespace std::string_literals;

void expect_however_cut(std::string_view input, const std::string& expected) {
  SCOPED_TRACE(testing::PrintToString(input));
  std::vector<std::string_view> bytes;
  for (std::size_t cut = 0; cut < input.size(); ++cut) {
    ASSERT_EQ(transcript({input.substr(0, cut), input.substr(cut)}), expected) << "cut at " << cut;
    bytes.push_back(input.substr(cut, 1));
  }
  EXPECT_EQ(transcript(bytes), expected);
}

// The first line takes another path than the rest.
void expect_reading(const std::string& input, const std::string& expected) {
  expect_however_cut(input, expected);
  expect_however_cut("first\n" + input, "[first]" + expected);
}

TEST(Reader, EndsLinesAtLfCrLfAndCrNul) {
  expect_reading("a\n\nb\n", "[a][][b]");
  expect_reading("a\r\nb\r\0c\n"s, "[a][b][c]<crlf>");
  expect_reading("a\rb\r\r\n", "[a\rb\r]<crlf>");
  expect_reading("a\rb\n", "[a\rb]");
  expect_reading("a\nb", "[a]<unfinished>");
  expect_reading("\r", "<unfinished>");
}

TEST(Reader, DropsAByteOrderMarkOnlyAtTheStart) {
  expect_however_cut("\xEF\xBB\xBFPING\n\xEF\xBB\xBFx\n", "[PING][\xEF\xBB\xBFx]");
  expect_however_cut("\xEF\xBB\xBF", "");
}

TEST(Reader, RefusesPuttysOffers) {
  expect_reading("\xff\xfb\x1f\xff\xfb\x20\xff\xfd\x01\xff\xfc\x03\xff\xfe\x03SUBSCRIBE a\r\n",
                 "<\xff\xfe\x1f><\xff\xfe\x20><\xff\xfc\x01>[SUBSCRIBE a]<crlf>");
}

TEST(Reader, GrantsEveryTimingMark) {
  expect_reading("x\xff\xed\xff\xfd\x06\xff\xf3\xff\xfd\x06y\n",
                 "<\xff\xfb\x06><\xff\xfb\x06>[xy]<crlf>");
}

TEST(Reader, TakesFfAsDataUnlessACommandFollows) {
  expect_reading("x\xff\xffy\xffz\xff\n", "[x\xffy\xffz\xff]");
}

TEST(Reader, SkipsSubnegotiationsUpToTheirLimit) {
  expect_reading("x\xff\xfa\x18\n\xff\xff\xff\xf0y\n", "[xy]<crlf>");
  expect_reading("\xff\xfa" + std::string(256, 's') + "\xff\xf0\n", "[]<crlf>");
  expect_reading("\xff\xfa" + std::string(257, 's'), "<runaway>");
}

TEST(Reader, ErasesWholeCharacters) {
  expect_reading("helx\blo\nhelx\x7flo\n", "[hello][hello]");
  expect_reading("né\b日\b😀\bo\n\b\bx\n", "[no][x]");
  expect_reading("x\x80\x80\b\n", "[x\x80]");
  expect_reading("wrong\xff\xf8righx\xff\xf7t\n", "[right]<crlf>");
}

TEST(Reader, QuitsOnInterruptAndEndOfFile) {
  for (const auto* keys : {"x\xff\xf4", "x\xff\xec", "\x04", "x\xff\xf8\x03"}) {
    expect_reading(keys, "<quit>");
  }
  expect_reading("x\x04\x03\n", "[x\x04\x03]");
}

TEST(Reader, TakesEveryByteButLfAsDataWhenRaw) {
  expect_reading("MODE raw\r\n\x04\xff\xf4x\b\r\0\r\n\xff\n"s,
                 "[MODE raw][\x04\xff\xf4x\b\r\0\r][\xff]"s);
}

TEST(Reader, SpotsAnInterruptAhead) {
  Reader reader;
  EXPECT_TRUE(reader.has_interrupt("PING\r\n\xff\xf4"));
  EXPECT_FALSE(reader.has_interrupt("\xff\xff\xf4"));
  reader.set_raw();
  EXPECT_FALSE(reader.has_interrupt("\xff\xf4"));
}

TEST(Scan, FindsEveryKindOfByteAtEveryPosition) {
  for (int byte = 0; byte < 256; ++byte) {
    const bool plain = (byte >= 0x20 || byte == '\t') && byte != 0x7F && byte != 0xFF;
    for (std::size_t at = 0; at < 100; ++at) {
      std::string text(100, 'x');
      text[at] = static_cast<char>(byte);
      ASSERT_EQ(plain_prefix(text), plain ? 100 : at) << byte;
      if (at == 0) continue;
      text[at - 1] = '\xC2';
      const bool is_c1 = byte >= 0x80 && byte <= 0x9F;
      ASSERT_EQ(plain_prefix(text) == at - 1, is_c1) << byte;
      ASSERT_EQ(plain_prefix(text), plain_prefix_portable(text));
    }
  }
}

}  // namespace
}  // namespace holler::line
