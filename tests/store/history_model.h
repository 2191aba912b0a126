#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/topic/topic.h"
#include "broker/store/history_store.h"

namespace holler::test {

// History done the slow and obvious way: it remembers every message, and tries every rule on each.
struct HistoryModel {
  struct Message {
    core::OwnedMessage content;
    core::Time time;
    bool dropped = false;
  };

  std::map<std::string, store::KeepRule> rules;
  std::vector<Message> messages;  // The seq of each is one more than its index.

  bool keeps(std::string_view topic) const {
    return std::ranges::any_of(
        rules, [topic](const auto& rule) { return core::matches(rule.first, topic); });
  }

  // To be called after every change, that of the time included.
  void trim(core::Time now) {
    std::map<std::string_view, std::uint64_t> seen;
    for (std::size_t i = messages.size(); i-- > 0;) {
      Message& message = messages[i];
      if (message.dropped) continue;
      const std::uint64_t place = ++seen[message.content.topic];
      message.dropped = std::ranges::none_of(rules, [&](const auto& entry) {
        const store::KeepRule& rule = entry.second;
        return place <= rule.count && core::matches(rule.pattern, message.content.topic) &&
               (rule.age == core::Duration(0) || now - message.time < rule.age);
      });
    }
  }

  const Message& at(std::uint64_t seq) const { return messages.at(seq - 1); }

  // The seqs, in order, of the last `count` that remain of each topic.
  std::vector<std::uint64_t> last(std::string_view pattern, std::uint64_t count) const {
    std::vector<std::uint64_t> seqs;
    std::map<std::string_view, std::uint64_t> seen;
    for (std::uint64_t seq = messages.size(); seq > 0; --seq) {
      const std::string& topic = at(seq).content.topic;
      if (at(seq).dropped || !core::matches(pattern, topic)) continue;
      if (++seen[topic] <= count) seqs.push_back(seq);
    }
    std::ranges::reverse(seqs);
    return seqs;
  }

  // The seqs of all that were appended after `after`, dropped or not.
  std::vector<std::uint64_t> since(std::string_view pattern, std::uint64_t after) const {
    std::vector<std::uint64_t> seqs;
    for (std::uint64_t seq = after + 1; seq <= messages.size(); ++seq) {
      if (core::matches(pattern, at(seq).content.topic)) seqs.push_back(seq);
    }
    return seqs;
  }
};

}  // namespace holler::test
