#include "broker/store/sqlite/history_tables.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "broker/store/sqlite/history_replay.h"

namespace holler::sqlite {
namespace {

constexpr std::uint64_t kAll = std::numeric_limits<std::int64_t>::max();

}  // namespace

void HistoryTables::reload() {
  trimmer_.abandon_sweep();
  rules_.reload();
  log_.reload();
}

void HistoryTables::append(std::span<const core::OwnedMessage* const> messages, core::Time now) {
  if (messages.empty()) return;
  // Each topic is read, trimmed and written once, however many of the messages are its own.
  struct Growing {
    HistoryTopic stored;
    HistoryTopic topic;
  };
  std::vector<Growing> growing;
  std::unordered_map<std::string_view, std::size_t> places;
  for (const core::OwnedMessage* content : messages) {
    const auto [place, is_first] = places.try_emplace(content->topic, growing.size());
    if (is_first) {
      auto stored = topics_.find(content->topic);
      if (!stored) stored = HistoryTopic{.name = content->topic, .change = rules_.last_change()};
      growing.push_back({*stored, *stored});
    }
    log_.append(growing[place->second].topic, *content, now);
  }
  log_.save_newest();
  for (auto& [stored, topic] : growing) trimmer_.finish_append(stored, topic, now);
}

std::unique_ptr<store::HistoryReader> HistoryTables::read_after(std::string_view pattern,
                                                                std::uint64_t seq, core::Time now) {
  if (seq > newest()) return nullptr;
  return read(pattern, seq, kAll, now);
}

std::unique_ptr<store::HistoryReader> HistoryTables::read_last(std::string_view pattern,
                                                               std::uint64_t count,
                                                               core::Time now) {
  return read(pattern, 0, std::min(count, kAll), now);
}

std::unique_ptr<store::HistoryReader> HistoryTables::read(std::string_view pattern,
                                                          std::uint64_t after, std::uint64_t last,
                                                          core::Time now) {
  auto replay =
      std::make_unique<HistoryReplay>(HistoryReplay::Parts{log_, topics_, trimmer_, pace_}, pattern,
                                      static_cast<Seq>(after), static_cast<std::int64_t>(last));
  if (!replay->open(now)) return nullptr;
  return replay;
}

}  // namespace holler::sqlite
