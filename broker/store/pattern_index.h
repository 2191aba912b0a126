#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/topic/topic_map.h"
#include "broker/store/types.h"

namespace holler::store {

// Finds the objects whose pattern matches a topic, without trying each.
template <class Value>
class PatternIndex {
 public:
  // Lists `value` for as long as it lives. It must not outlive the index.
  class Entry final : public core::Subscriber {
   public:
    Entry(PatternIndex& index, NamespaceId namespace_id, std::string_view pattern, Value& value)
        : map_(index.maps_[namespace_id]), pattern_(pattern), value_(value) {
      map_.add(*this, pattern_);
    }
    ~Entry() override { map_.remove(*this, pattern_); }

    const std::string& pattern() const { return pattern_; }
    Value& value() const { return value_; }

   private:
    // The map is only ever asked for matches.
    void deliver(core::Delivery&, core::Tag) override {}

    core::TopicMap& map_;
    std::string pattern_;
    Value& value_;
  };

  // Valid until the next call.
  const std::vector<Value*>& match(NamespaceId namespace_id, std::string_view topic) {
    maps_[namespace_id].match(topic, targets_);
    values_.clear();
    for (const auto& target : targets_) {
      values_.push_back(&static_cast<Entry*>(target.subscriber)->value());
    }
    return values_;
  }

 private:
  std::map<NamespaceId, core::TopicMap> maps_;
  std::vector<core::TopicMap::Target> targets_;
  std::vector<Value*> values_;
};

}  // namespace holler::store
