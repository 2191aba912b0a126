#include "broker/core/topic/topic.h"

#include <gmock/gmock.h>

namespace holler::core {
namespace {

using ::testing::EndsWith;

TEST(Topic, AcceptsDottedWordsInAnyScript) {
  for (const auto* topic : {"a", "orders.new", "größe.日本", "a>b", ">", "$SYS/x", "a!\"b", "_x"}) {
    EXPECT_FALSE(check_topic(topic)) << topic;
  }
  EXPECT_FALSE(check_topic(std::string(255, 'x')));
}

TEST(Topic, RefusesEverythingElse) {
  for (const std::string topic :
       {"", ".", "a.", ".a", "a..b", "a b", "a\tb", "a\r", "a\x7f", "a.*", "#", "a#", "\xff",
        "\xc2\x85", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe6\x97"}) {
    const Refusal refusal = check_topic(topic);
    ASSERT_TRUE(refusal) << topic;
    EXPECT_EQ(refusal->code, ErrorCode::kBadTopic);
  }
  EXPECT_TRUE(check_topic(std::string(256, 'x')));
}

TEST(Pattern, AllowsWildcardsAnywhere) {
  for (const auto* pattern : {"*", "#", "#.#", "a.*.#", "#.a.*", "a._b"}) {
    EXPECT_FALSE(check_pattern(pattern)) << pattern;
  }
  EXPECT_TRUE(check_pattern("_reply.#"));
}

TEST(Pattern, SuggestsWhatWasMeant) {
  for (const auto& [typed, meant] : {std::pair{"news*", "news.*"},
                                     {"news.>", "news.#"},
                                     {"*news", "*.news"},
                                     {"a.**", "a.#"},
                                     {"a.b#c", "a.b.#.c"}}) {
    const Refusal refusal = check_pattern(typed);
    ASSERT_TRUE(refusal) << typed;
    EXPECT_THAT(refusal->text, EndsWith(std::string("try ") + meant));
  }
}

}  // namespace
}  // namespace holler::core
