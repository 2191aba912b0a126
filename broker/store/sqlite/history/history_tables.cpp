#include "broker/store/sqlite/history/history_tables.h"

#include <algorithm>
#include <unordered_map>

#include "broker/store/sqlite/history/history_replay.h"

namespace holler::sqlite {

void HistoryTables::reload() {
  trimmer_.abandon_sweep();
  rules_.reload();
  log_.reload();
}

void HistoryTables::append(std::span<const core::OwnedMessage* const> messages, core::Time now,
                           store::NamespaceId namespace_id) {
  if (messages.empty()) return;
  // Each topic is read, trimmed and written once, however many of the messages are its own.
  struct AppendedTopic {
    HistoryTopic stored;
    HistoryTopic topic;
  };
  std::vector<AppendedTopic> appended;
  std::unordered_map<std::string_view, std::size_t> indexes;
  for (const core::OwnedMessage* message : messages) {
    const auto [index, is_first] = indexes.try_emplace(message->topic, appended.size());
    if (is_first) {
      auto stored = topics_.find(namespace_id, message->topic);
      if (!stored) {
        stored = HistoryTopic{
            .name = message->topic, .change = rules_.last_change(), .namespace_id = namespace_id};
      }
      appended.push_back({*stored, *stored});
    }
    log_.append(appended[index->second].topic, *message, now);
  }
  log_.finish_append();
  for (auto& [stored, topic] : appended) trimmer_.finish_append(stored, topic, now);
}

bool HistoryTables::is_at_count(std::string_view topic, store::NamespaceId namespace_id) {
  const std::optional<HistoryTopic> found = topics_.find(namespace_id, topic);
  if (!found) return false;
  const auto kept = static_cast<std::uint64_t>(found->added - found->dropped);
  return std::ranges::none_of(rules_.matching(namespace_id, topic), [=](const auto* rule) {
    return rule->ended.number == 0 && static_cast<std::uint64_t>(rule->count) > kept;
  });
}

std::unique_ptr<store::HistoryReader> HistoryTables::read(std::string_view pattern,
                                                          std::uint64_t after, std::uint64_t last,
                                                          core::Time now,
                                                          store::NamespaceId namespace_id) {
  if (after > newest()) return nullptr;
  auto replay = std::make_unique<HistoryReplay>(
      HistoryReplay::Parts{log_, topics_, trimmer_, limits_}, namespace_id, pattern,
      static_cast<Seq>(after), static_cast<std::int64_t>(std::min<std::uint64_t>(last, INT64_MAX)));
  if (!replay->open(now)) return nullptr;
  return replay;
}

void HistoryTables::export_to(store::ExportTarget& sink) {
  for (const store::KeepRule& rule : rules()) sink.add_rule(rule);
  database_.for_each(HistoryTopic::select(" FROM history_topics t"), [&](const Rows& row) {
    const HistoryTopic topic = HistoryTopic::from(row);
    sink.add_topic({topic.name, topic.added, topic.dropped, topic.id, topic.last_seq,
                    topic.dropped_seq, topic.dropped_at, topic.namespace_id});
  });
  log_.export_to(sink);
  database_.for_each(
      "SELECT namespace, bucket, last_seq FROM history_erased",
      [&](const Rows& row) { sink.add_erased(row.number(0), row.number(1), row.number(2)); });
  database_.for_each("SELECT left_at, landed, has_lost FROM history_skips", [&](const Rows& row) {
    sink.add_skip(row.number(0), row.number(1), row.number(2) != 0);
  });
  sink.set_newest(log_.newest());
}

}  // namespace holler::sqlite
