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

TEST(Rights, ANameStandsForOneLiteralWordWhateverItHolds) {
  const std::vector<std::string> names{"ann",    "ann.x", "ann%2Ex", "#",      "*", "%23",
                                       "_reply", "a b",   ">",       "{user}", "é"};
  const auto rights_of = [](const std::string& name) {
    Rights rights{.publish = {"{user}"}, .subscribe = {"{user}.#"}};
    rights.fill_in(name);
    return rights;
  };
  for (const std::string& name : names) {
    const std::string word = rights_of(name).publish.front();
    EXPECT_FALSE(check_topic(word) || check_pattern(word)) << name;
    EXPECT_EQ(word.find('.'), std::string::npos) << name;
    for (const std::string& other : names) {
      EXPECT_EQ(rights_of(other).may_subscribe(word + ".x"), other == name) << other << " " << name;
    }
  }
}

TEST(Rights, NoNameStandsForAWordOfTheBrokers) {
  for (const char* name : {"room", "dead", "amq"}) {
    Rights rights{.publish = {"{user}"}, .queues = {"jobs.{user}", "{user}.#"}};
    rights.fill_in(name);
    EXPECT_FALSE(rights.may_publish("room") || rights.may_use_queue("jobs.dead") ||
                 rights.may_use_queue("amq.direct"))
        << name;
  }
}

TEST(Rights, ADenialWinsOverEveryGrant) {
  const Rights rights{.publish = {"#"},
                      .subscribe = {"#"},
                      .queues = {"#"},
                      .manage = {"#"},
                      .deny = {"hr.#", "pay"}};
  EXPECT_FALSE(rights.may_publish("hr.x"));
  EXPECT_FALSE(rights.may_subscribe("hr.*"));
  EXPECT_FALSE(rights.may_use_queue("pay.dead"));
  EXPECT_FALSE(rights.may_manage_queue("hr.q"));
  EXPECT_FALSE(rights.may_send_to("pay"));
  // A subscriber is spared the denied topics, but a queue or a rule of history cannot be.
  EXPECT_TRUE(rights.may_subscribe("*.x"));
  EXPECT_FALSE(rights.may_bind("*.x"));
  EXPECT_FALSE(rights.may_manage_history("*.x"));
  EXPECT_TRUE(rights.may_bind("it.#") && rights.may_manage_history("it.#"));
}

}  // namespace
}  // namespace holler::core
