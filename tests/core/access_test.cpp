#include "broker/core/access.h"

#include <gmock/gmock.h>

#include "broker/core/topic/topic.h"

namespace holler::core {
namespace {

std::vector<std::string> all_phrases(const std::vector<std::string>& words, std::size_t longest) {
  std::vector<std::string> all = words;
  for (std::size_t from = 0, length = 1; length < longest; ++length) {
    for (const std::size_t end = all.size(); from < end; ++from) {
      for (const std::string& word : words) all.push_back(all[from] + "." + word);
    }
  }
  return all;
}

TEST(Covers, NeverLetsAPatternReachBeyondItsGrant) {
  const auto patterns = all_phrases({"a", "b", "*", "#"}, 3);
  const auto topics = all_phrases({"a", "b", "c"}, 5);
  std::map<std::string, std::vector<std::size_t>> matched;
  for (const std::string& pattern : patterns) {
    for (std::size_t at = 0; at < topics.size(); ++at) {
      if (matches(pattern, topics[at])) matched[pattern].push_back(at);
    }
  }
  for (const std::string& wide : patterns) {
    EXPECT_TRUE(covers(wide, wide)) << wide;
    EXPECT_TRUE(covers("#", wide)) << wide;
    for (const std::string& narrow : patterns) {
      if (!covers(wide, narrow)) continue;
      EXPECT_TRUE(std::ranges::includes(matched[wide], matched[narrow])) << wide << " " << narrow;
    }
  }
}

TEST(Covers, KnowsTheUsualWaysToNarrowAPattern) {
  for (const auto& [wide, narrow] : {std::pair{"a.#", "a"},
                                     {"a.#", "a.*.b.#"},
                                     {"a.*", "a.b"},
                                     {"*.#", "#"},
                                     {"a.#.*", "a.*.#"},
                                     {"#.b", "*.#.b"}}) {
    EXPECT_TRUE(covers(wide, narrow)) << wide << " " << narrow;
  }
}

TEST(Rights, TheRoomAndTheBrokersTopicsAreNotInAWildcard) {
  const Rights rights{.publish = {"#"}, .subscribe = {"#"}, .queues = {"#"}};
  EXPECT_FALSE(rights.may_publish("room"));
  EXPECT_FALSE(rights.may_subscribe("room"));
  EXPECT_FALSE(rights.may_publish("_other"));
  EXPECT_TRUE(rights.may_use_queue("room"));
}

TEST(Rights, DeadLettersGoWithTheirQueue) {
  const Rights rights{.queues = {"mail"}};
  EXPECT_TRUE(rights.may_use_queue("mail.dead"));
  EXPECT_FALSE(rights.may_use_queue("mail.other"));
  EXPECT_FALSE(rights.may_use_queue("other.dead"));
}

}  // namespace
}  // namespace holler::core
