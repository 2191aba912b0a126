#include "broker/core/text/text.h"

#include <gmock/gmock.h>

#include "broker/core/limits.h"
#include "broker/core/message/message.h"
#include "broker/core/text/units.h"
#include "client/common/size.h"

namespace holler::core {
namespace {

using namespace std::chrono_literals;

TEST(Quote, LeavesNothingForATerminalToActOn) {
  EXPECT_EQ(quote("é\x1b[2J\n\"\\\xc2\x9b\xff"), R"("é\x1b[2J\x0a\"\\\xc2\x9b\xff")");
  EXPECT_EQ(quote("a\u00A0b\u200B"), "\"a\\u00A0b\\u200B\"");
  EXPECT_LT(quote(std::string(100'000, 'x')).size(), 400);
}

TEST(Units, ReadsSizesAsPeopleWriteThem) {
  for (const auto* text : {"4MiB", "4 mib", " 4M ", "4mb", "4Mi", "4.0Mi", "0.00390625Gi", "4096k",
                           "4194304", "4194304B"}) {
    EXPECT_EQ(usage::parse_size(text), 4 * kMiB) << text;
  }
  for (const auto* text : {"", "MiB", "-1", "1.5", "1.5B", "1.M", "1..5M", "1,5M", "1i", "1iB",
                           "1Pi", "1024Ti", "4 Mi B", "99999999999999999999", "9999999G"}) {
    EXPECT_EQ(usage::parse_size(text), std::nullopt) << text;
  }
  EXPECT_EQ(usage::parse_size("1.5Gi"), 1536 * kMiB);
  EXPECT_EQ(usage::parse_size("0.1Ki"), 102);
  EXPECT_EQ(usage::parse_size("8Ti"), 8 * kMiB * kMiB);
  EXPECT_EQ(format_size(8 * kMiB * kMiB), "8TiB");
  EXPECT_EQ(format_size(4 * kMiB), "4MiB");
  EXPECT_EQ(format_size(1025), "1025B");
}

TEST(Units, DurationsNeedAUnit) {
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("5M"), 5min);
  EXPECT_EQ(parse_duration("7d"), 168h);
  EXPECT_EQ(parse_duration("5"), std::nullopt);
  EXPECT_EQ(parse_duration("99999999999d"), std::nullopt);
  EXPECT_EQ(format_duration(90s), "90s");
}

TEST(Headers, KeepTheirOrderAndAnyBytes) {
  const std::string value = std::string(300, '\0') + "\xff";
  std::string packed;
  ASSERT_FALSE(append_header(packed, {"b", value}));
  ASSERT_FALSE(append_header(packed, {"a", ""}));
  std::string_view rest = packed;
  EXPECT_THAT(take_header(rest), testing::FieldsAre("b", value));
  EXPECT_THAT(take_header(rest), testing::FieldsAre("a", ""));
  EXPECT_EQ(rest, "");
}

TEST(Headers, AreBounded) {
  std::string packed;
  EXPECT_EQ(append_header(packed, {"", "x"})->code, ErrorCode::kSyntax);
  EXPECT_EQ(append_header(packed, {std::string(256, 'n'), "x"})->code, ErrorCode::kSyntax);
  EXPECT_EQ(append_header(packed, {"n", std::string(kMaxHeadersSize, 'v')})->code,
            ErrorCode::kTooLong);
  EXPECT_EQ(packed, "");
}

}  // namespace
}  // namespace holler::core
