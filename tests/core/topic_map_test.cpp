#include "broker/core/topic/topic_map.h"

#include <gmock/gmock.h>

#include <bitset>
#include <deque>
#include <map>
#include <random>
#include <set>

#include "broker/core/topic/topic.h"

namespace holler::core {
namespace {

using Words = std::vector<std::string>;

struct Listener : Subscriber {
  void deliver(Delivery&, Tag) override {}
};

bool naive_match(std::span<const std::string> pattern, std::span<const std::string> topic) {
  if (pattern.empty()) return topic.empty();
  if (pattern[0] == "#") {
    return naive_match(pattern.subspan(1), topic) ||
           (!topic.empty() && naive_match(pattern, topic.subspan(1)));
  }
  return !topic.empty() && (pattern[0] == "*" || pattern[0] == topic[0]) &&
         naive_match(pattern.subspan(1), topic.subspan(1));
}

std::vector<Words> sequences(const Words& alphabet, std::size_t longest) {
  std::vector<Words> all = {{}};
  for (std::size_t at = 0; all[at].size() < longest; ++at) {
    for (const std::string& word : alphabet) {
      all.push_back(all[at]);
      all.back().push_back(word);
    }
  }
  all.erase(all.begin());
  return all;
}

std::string join(const Words& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ".") + word;
  return text;
}

using Targets = std::multiset<std::pair<const Subscriber*, Tag>>;

Targets targets_of(TopicMap& map, std::string_view topic) {
  std::vector<TopicMap::Target> found;
  map.match(topic, found);
  Targets targets;
  for (const auto& [subscriber, tag] : found) targets.emplace(subscriber, tag);
  return targets;
}

TEST(TopicMap, AgreesWithANaiveMatcherOnAllPatternsOfUpToFourWords) {
  const auto patterns = sequences({"a", "b", "*", "#"}, 4);
  TopicMap map;
  std::deque<Listener> listeners(patterns.size());
  for (std::size_t i = 0; i < patterns.size(); ++i) map.add(listeners[i], join(patterns[i]));

  for (const Words& topic : sequences({"a", "b", "c"}, 5)) {
    const std::string name = join(topic);
    Targets expected;
    for (std::size_t i = 0; i < patterns.size(); ++i) {
      const bool wanted = naive_match(patterns[i], topic);
      if (wanted) expected.emplace(&listeners[i], kUntagged);
      ASSERT_EQ(matches(join(patterns[i]), name), wanted) << join(patterns[i]) << " " << name;
    }
    ASSERT_EQ(targets_of(map, name), expected) << name;
  }
  EXPECT_TRUE(matches("a.*.#", "a.b"));
}

TEST(Pattern, OverlapsExactlyWhenSomeTopicMatchesBoth) {
  const auto patterns = sequences({"a", "b", "*", "#"}, 3);
  std::vector<std::bitset<64>> matched(patterns.size());
  const auto topics = sequences({"a", "b"}, 5);
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    for (std::size_t t = 0; t < topics.size(); ++t) {
      matched[i][t] = naive_match(patterns[i], topics[t]);
    }
    for (std::size_t j = 0; j <= i; ++j) {
      ASSERT_EQ(overlap(join(patterns[i]), join(patterns[j])), (matched[i] & matched[j]).any())
          << join(patterns[i]) << " " << join(patterns[j]);
    }
  }
  EXPECT_FALSE(overlap("#", "room"));
}

TEST(TopicMap, FollowsAModelThroughRandomChangesAndEndsEmpty) {
  const auto patterns = sequences({"a", "*", "#"}, 3);
  const auto topics = sequences({"a", "b"}, 3);
  std::mt19937 random(7);  // NOLINT(*-random-generator-seed)
  TopicMap map;
  std::deque<Listener> listeners(5);
  std::map<std::tuple<Listener*, std::size_t, Tag>, int> model;

  for (int step = 0; step < 3000; ++step) {
    Listener& listener = listeners[random() % listeners.size()];
    const std::size_t pattern = random() % patterns.size();
    // A tag names one subscription, so each goes with one pattern.
    const Tag tag = random() % 3 == 0 ? static_cast<Tag>(pattern + 1) : kUntagged;
    int& count = model[{&listener, pattern, tag}];
    ASSERT_EQ(map.contains(listener, join(patterns[pattern]), tag), count > 0);
    if (random() % 5 < 2) {
      map.add(listener, join(patterns[pattern]), tag);
      ++count;
    } else {
      ASSERT_EQ(map.remove(listener, join(patterns[pattern]), tag), count > 0);
      count = std::max(count - 1, 0);
    }

    const Words& topic = topics[random() % topics.size()];
    std::set<std::pair<const Subscriber*, Tag>> once;
    for (const auto& [key, copies] : model) {
      const auto [who, which, its_tag] = key;
      if (copies > 0 && naive_match(patterns[which], topic)) once.emplace(who, its_tag);
    }
    ASSERT_EQ(targets_of(map, join(topic)), Targets(once.begin(), once.end())) << step;
  }
  for (Listener& listener : listeners) map.remove_all(listener, [](std::string_view) {});
  EXPECT_EQ(map.pattern_count(), 0);
  EXPECT_EQ(map.memory_used(), 0);
}

TEST(TopicMap, HidesTheRoomAndInternalTopicsFromWildcards) {
  TopicMap map;
  Listener listener;
  for (const auto* pattern : {"#", "*", "room.#", "*.*"}) map.add(listener, pattern);
  EXPECT_THAT(targets_of(map, "room"), testing::IsEmpty());
  EXPECT_THAT(targets_of(map, "_reply.1"), testing::IsEmpty());
  EXPECT_THAT(targets_of(map, "room.x"), testing::SizeIs(1));
  map.add(listener, "room");
  EXPECT_THAT(targets_of(map, "room"), testing::SizeIs(1));
}

// A backtracking matcher would not finish this.
TEST(TopicMap, MatchesManyHashesAgainstALongTopic) {
  Words pattern;
  for (int i = 0; i < 60; ++i) pattern.insert(pattern.end(), {"#", "a"});
  pattern.emplace_back("b");
  TopicMap map;
  Listener listener;
  map.add(listener, join(pattern));
  const std::string topic = join(Words(126, "a"));
  EXPECT_THAT(targets_of(map, topic), testing::IsEmpty());
  EXPECT_FALSE(matches(join(pattern), topic));
  EXPECT_THAT(targets_of(map, topic + ".b"), testing::SizeIs(1));
}

}  // namespace
}  // namespace holler::core
