#include "client/cli/output/text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "client/cli/input/line_splitter.h"

namespace holler::cli {
namespace {

using Lines = std::vector<std::string>;
constexpr std::size_t kLimit = 4;

// The lines, and then the first words of any error.
Lines split(std::string_view first, std::string_view second) {
  Lines lines;
  LineSplitter splitter(kLimit, [&](std::string_view line) { lines.emplace_back(line); });
  try {
    splitter.feed(first);
    splitter.feed(second);
    splitter.finish();
  } catch (const BadLine& error) {
    lines.emplace_back(std::string_view(error.what()).substr(0, 14));
  }
  return lines;
}

TEST(LineSplitter, GivesTheSameLinesWhereverTheInputIsCut) {
  const std::string mark = "\xEF\xBB\xBF";
  const std::pair<std::string, Lines> cases[] = {
      {"", {}},
      {"\n", {""}},
      {"a\r\n\r\nb", {"a", "", "b"}},
      {"a\rb\r\r\nc\r", {"a\rb\r", "c\r"}},
      {mark, {}},
      {mark + "four\r\n" + mark + "\n", {"four", mark}},
      {"a\nfive!\nb\n", {"a", "line 2 is over"}},
      {"four\r", {"line 1 is over"}},
      {"\xFF\xFEx\n", {"the input is U"}},
      {"a\n\xFF\xFE\n", {"a", "\xFF\xFE"}},
  };
  for (const auto& [input, lines] : cases) {
    for (std::size_t cut = 0; cut <= input.size(); ++cut) {
      EXPECT_EQ(split(input.substr(0, cut), input.substr(cut)), lines) << printable(input) << cut;
    }
  }
}

TEST(LineSplitter, RefusesALongLineBeforeItEnds) {
  LineSplitter splitter(kLimit, [](std::string_view) {});
  EXPECT_THROW(splitter.feed("endless"), BadLine);
}

TEST(Text, OnlyWellFormedUtf8IsText) {
  use_utf8();
  EXPECT_EQ(printable("a\tü日🍕\\"), "a\tü日🍕\\");
  EXPECT_EQ(printable("\r\n\x7f\xc2\x85\xe6\x97"), R"(\r\n\x7f\xc2\x85\xe6\x97)");
  EXPECT_TRUE(is_utf8("\x1b\xf4\x8f\xbf\xbf"));
  for (const auto* bytes : {"\x80", "\xc0\x80", "\xe0\x80\x9b", "\xed\xa0\x80", "\xf4\x90\x80\x80",
                            "\xf8\x88\x80\x80\x80"}) {
    EXPECT_FALSE(is_utf8(bytes)) << printable(bytes);
  }
}

TEST(Text, Base64IsPadded) {
  EXPECT_EQ(base64(""), "");
  EXPECT_EQ(base64("foob"), "Zm9vYg==");
  EXPECT_EQ(base64("fooba"), "Zm9vYmE=");
  EXPECT_EQ(base64("\xfb\xff\xbf"), "+/+/");
}

}  // namespace
}  // namespace holler::cli
