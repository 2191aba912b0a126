#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "broker/core/topic/topic_map.h"

namespace holler::sqlite {

// Finds the objects whose pattern matches a topic, without trying each.
template <class Value>
class PatternIndex {
 public:
  // Lists `value` for as long as it lives. It must not outlive the index.
  class Entry final : public core::Subscriber {
   public:
    Entry(PatternIndex& index, std::string_view pattern, Value& value)
        : index_(index), pattern_(pattern), value_(value) {
      index_.map_.add(*this, pattern_);
    }
    ~Entry() override { index_.map_.remove(*this, pattern_); }

    const std::string& pattern() const { return pattern_; }
    Value& value() const { return value_; }

   private:
    // The map is only ever asked for matches.
    void deliver(core::Delivery&, core::Tag) override {}

    PatternIndex& index_;
    std::string pattern_;
    Value& value_;
  };

  // Valid until the next call.
  const std::vector<Value*>& match(std::string_view topic) {
    map_.match(topic, targets_);
    values_.clear();
    for (const auto& target : targets_) {
      values_.push_back(&static_cast<Entry*>(target.subscriber)->value());
    }
    return values_;
  }

 private:
  core::TopicMap map_;
  std::vector<core::TopicMap::Target> targets_;
  std::vector<Value*> values_;
};

}  // namespace holler::sqlite
