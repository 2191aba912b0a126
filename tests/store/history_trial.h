#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <deque>
#include <list>
#include <random>
#include <set>

#include "broker/store/erased_topics.h"
#include "tests/store/history_model.h"

namespace holler::test {

using core::Duration;
using Seqs = std::vector<std::uint64_t>;

constexpr std::array kTopics{"a",   "a.x", "a.y",   "a.x.z", "a-b", "ab.x",
                             "b.x", "b.y", "b.y.z", "c",     "room"};
constexpr std::array kPatterns{"#",   "a.#", "a.*", "*.x", "#.z",  "a.x.#", "b.#",
                               "a.x", "b.y", "c",   "*",   "room", "none.#"};
constexpr Duration kDay = store::kTombstoneLife;

// A real reader, and the messages that it must still return.
struct Reading {
  std::unique_ptr<store::HistoryReader> reader;
  std::string pattern;
  std::deque<std::uint64_t> owed;
  std::size_t gaps = 0;               // As reported.
  std::set<std::uint64_t> excused;    // Dropped, and covered by a gap that it reported.
  std::uint64_t optional_up_to = 0;   // Until it has begun, it may lose these with no gap.
  bool may_report_false_gap = false;  // A tombstone that it depends on may have been erased.
  bool owes_gap_at_once = false;      // It resumed across a loss, and was not refused.
};

// Random steps on a rig's tables, checked against the model. If the rig is `sliced`, it takes a
// reader several calls to begin.
template <class Rig>
class Trial {
 public:
  Trial(unsigned seed, Rig& rig, bool sliced)
      : seed_(seed), random_(seed), rig_(rig), sliced_(sliced), days_pass_(seed % 3 == 0) {}

  void run() {
    SCOPED_TRACE("seed " + std::to_string(seed_));
    for (int count = 0; count < 500 && !testing::Test::HasFailure(); ++count) {
      SCOPED_TRACE("step " + std::to_string(count));
      step();
    }
    finish();
  }

 private:
  store::HistoryStore& history() { return *rig_.tables; }

  void step() {
    const std::size_t choice = below(100);
    if (choice < 25) {
      append();
    } else if (choice < 58) {
      read_some();
    } else if (choice < 70) {
      open_reader();
    } else if (choice < 78) {
      pass_time();
    } else if (choice < 85) {
      keep();
    } else if (choice < 87) {
      forget();
    } else if (choice < 92) {
      rig_.tables->tidy(now_);
    } else if (choice < 98) {
      commit();
    } else {
      restart(choice == 98);
    }
  }

  void finish() {
    for (int calls = 0; !readings_.empty() && !testing::Test::HasFailure(); ++calls) {
      ASSERT_LT(calls, 100'000) << "a reader makes no progress";
      if (read(readings_.front())) readings_.pop_front();
    }
    now_ += Rig::kGrace;
    model_.trim(now_);
    for (int calls = 0; rig_.tables->tidy(now_); ++calls) ASSERT_LT(calls, 100'000);
    EXPECT_EQ(rig_.stored_messages(),
              std::ranges::count(model_.messages, false, &HistoryModel::Message::dropped));
    EXPECT_EQ(rig_.rows("history_rules"), std::ssize(model_.rules));
  }

  std::size_t below(std::size_t limit) { return random_() % limit; }
  const char* any(const auto& names) { return names.at(below(names.size())); }

  void append() {
    const std::uint64_t before = model_.messages.size();
    const char* favourite = any(kTopics);
    for (std::size_t left = below(12); left > 0; --left) {
      const std::string topic = below(2) == 0 ? favourite : any(kTopics);
      if (model_.keeps(topic)) {
        model_.messages.push_back({{topic, std::to_string(random_())}, now_});
      }
    }
    std::vector<const core::OwnedMessage*> group;
    for (std::size_t i = before; i < model_.messages.size(); ++i) {
      group.push_back(&model_.messages[i].content);
    }
    history().append(group, now_);
    model_.trim(now_);
    ASSERT_EQ(history().newest(), model_.messages.size());
    for (Reading& reading : readings_) {
      for (const auto seq : model_.since(reading.pattern, before)) reading.owed.push_back(seq);
    }
  }

  void pass_time() {
    const bool a_day = days_pass_ && below(6) == 0;
    now_ += a_day ? kDay : Duration(below(20));
    model_.trim(now_);
    if (!a_day) return;
    erasable_to_ = model_.messages.size();
    for (Reading& reading : readings_) reading.may_report_false_gap |= sliced_;
  }

  void keep() {
    const store::KeepRule rule{any(kPatterns), below(4) == 0 ? UINT64_MAX : 1 + below(12),
                               Duration(below(2) == 0 ? 0 : 1 + below(60))};
    history().keep(rule, now_);
    model_.rules[rule.pattern] = rule;
    model_.trim(now_);
  }

  void forget() {
    if (model_.rules.empty()) return;
    const auto rule =
        std::next(model_.rules.begin(), static_cast<std::ptrdiff_t>(below(model_.rules.size())));
    history().forget(rule->first, now_);
    model_.rules.erase(rule);
    model_.trim(now_);
  }

  void commit() {
    rig_.commit();
    committed_ = model_;
  }

  void restart(bool reopen) {
    rig_.rollback();
    readings_.clear();
    if (reopen) rig_.reopen();
    model_ = committed_;
    model_.trim(now_);
    std::vector<store::KeepRule> rules;
    for (const auto& entry : model_.rules) rules.push_back(entry.second);
    EXPECT_THAT(history().rules(), testing::UnorderedElementsAreArray(rules));
    EXPECT_EQ(history().newest(), model_.messages.size());
  }

  bool any_dropped(const auto& seqs) const {
    return std::ranges::any_of(seqs, [this](auto seq) { return model_.at(seq).dropped; });
  }

  void open_reader() {
    if (readings_.size() == 4) readings_.pop_front();
    Reading reading{.pattern = any(kPatterns)};
    const std::uint64_t newest = model_.messages.size();
    Seqs owed;
    if (newest > 0 && below(2) == 0) {
      const std::uint64_t after = newest - below(std::min<std::size_t>(newest, 40));
      reading.reader = history().read_after(reading.pattern, after, now_);
      owed = model_.since(reading.pattern, after);
      reading.may_report_false_gap = after < erasable_to_;
      reading.owes_gap_at_once = any_dropped(owed);
      if (!reading.reader) {
        ASSERT_TRUE(reading.owes_gap_at_once || reading.may_report_false_gap)
            << "refused for nothing";
        return;
      }
      ASSERT_TRUE(sliced_ || !reading.owes_gap_at_once) << "resumed across a loss";
    } else {
      const bool all = below(3) == 0;
      const std::uint64_t count = all ? UINT64_MAX : below(5);
      reading.reader = all ? history().read_after(reading.pattern, 0, now_)
                           : history().read_last(reading.pattern, count, now_);
      ASSERT_TRUE(reading.reader);
      owed = model_.last(reading.pattern, count);
      if (sliced_) reading.optional_up_to = newest;
    }
    reading.owed.assign(owed.begin(), owed.end());
    readings_.push_back(std::move(reading));
  }

  void read_some() {
    if (readings_.empty()) return;
    read(*std::next(readings_.begin(), static_cast<std::ptrdiff_t>(below(readings_.size()))));
  }

  // Returns whether it has caught up.
  bool read(Reading& reading) {
    SCOPED_TRACE(reading.pattern);
    const store::Amount most{1 + below(6), 1 + below(100)};
    const auto chunk = reading.reader->next(most, now_);
    EXPECT_LE(chunk.messages.size(), most.count);
    if (chunk.gap) check_gap(reading);
    if (chunk.messages.empty() && !chunk.caught_up) return false;

    EXPECT_FALSE(reading.owes_gap_at_once) << "went on across a loss";
    for (const auto seq : reading.owed) {
      if (seq <= reading.optional_up_to && model_.at(seq).dropped) reading.excused.insert(seq);
    }
    reading.optional_up_to = 0;
    std::size_t bytes = 0;
    for (const store::KeptMessage& kept : chunk.messages) {
      EXPECT_LT(bytes, most.bytes);
      bytes += kept.content.size();
      check_message(reading, kept);
    }
    if (chunk.caught_up) pass_over(reading, UINT64_MAX);
    return chunk.caught_up;
  }

  void check_gap(Reading& reading) {
    reading.owes_gap_at_once = false;
    for (const auto seq : reading.owed) {
      if (model_.at(seq).dropped) reading.excused.insert(seq);
    }
    if (std::exchange(reading.may_report_false_gap, false)) return;
    EXPECT_TRUE(any_dropped(reading.owed)) << "a gap, though nothing is lost";
    EXPECT_LE(++reading.gaps, reading.excused.size()) << "one loss told twice";
  }

  void check_message(Reading& reading, const store::KeptMessage& kept) {
    pass_over(reading, kept.seq);
    ASSERT_FALSE(reading.owed.empty()) << kept.seq << " was not asked for";
    ASSERT_EQ(kept.seq, reading.owed.front());
    reading.owed.pop_front();
    EXPECT_FALSE(model_.at(kept.seq).dropped) << kept.seq;
    EXPECT_TRUE(kept.content == model_.at(kept.seq).content) << kept.seq;
  }

  static void pass_over(Reading& reading, std::uint64_t end) {
    for (; !reading.owed.empty() && reading.owed.front() < end; reading.owed.pop_front()) {
      EXPECT_TRUE(reading.excused.contains(reading.owed.front()))
          << reading.owed.front() << " was left out without a gap";
    }
  }

  unsigned seed_;
  std::mt19937 random_;
  Rig& rig_;
  bool sliced_;
  bool days_pass_;
  core::Time now_{kDay};
  std::uint64_t erasable_to_ = 0;
  HistoryModel model_;
  HistoryModel committed_;
  std::list<Reading> readings_;
};

}  // namespace holler::test
