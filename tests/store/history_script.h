#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "broker/store/history_store.h"

namespace holler::test {

// Drives a history on a fake clock. What a reader yields is written as "3 4 gap 9", or "refused".
class HistoryScript {
 public:
  // `history` is asked each time, so the script follows a store through restarts.
  explicit HistoryScript(std::function<store::HistoryStore&()> history)
      : history_(std::move(history)) {}

  void keep(const std::string& pattern, std::uint64_t count, core::Duration age = {}) {
    history_().keep({pattern, count, age, namespace_id}, now);
  }

  void publish(const std::string& topic, std::size_t count = 1) {
    const core::OwnedMessage content{topic, "payload"};
    history_().append(std::vector(count, &content), now, namespace_id);
  }

  std::string after(const std::string& pattern, std::uint64_t seq) {
    const auto reader = history_().read_after(pattern, seq, now, namespace_id);
    return reader ? rest_of(*reader) : "refused";
  }

  std::string last(const std::string& pattern, std::uint64_t count) {
    return rest_of(*history_().read_last(pattern, count, now, namespace_id));
  }

  std::string rest_of(store::HistoryReader& reader) const {
    std::string text;
    for (store::HistoryReader::Chunk chunk; !chunk.caught_up;) {
      chunk = reader.next({100, SIZE_MAX}, now);
      if (chunk.gap && !text.ends_with("gap")) text += " gap";
      for (const store::KeptMessage& kept : chunk.messages) text += " " + std::to_string(kept.seq);
    }
    return text.erase(0, 1);
  }

  core::Time now{std::chrono::hours(1000)};
  store::NamespaceId namespace_id = store::kDefaultNamespace;

 private:
  std::function<store::HistoryStore&()> history_;
};

}  // namespace holler::test
