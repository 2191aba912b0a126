#include "broker/store/sqlite/history_topics.h"

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/store/sqlite/record.h"

namespace holler::sqlite {
namespace {

constexpr std::uint64_t kBuckets = 4096;

std::string_view first_word(std::string_view text) { return core::take_until(text, '.'); }

HistoryTopics::List all_of(Rows rows) {
  HistoryTopics::List topics;
  while (rows.next()) topics.push_back(HistoryTopic::from(rows));
  return topics;
}

}  // namespace

std::int64_t HistoryTopics::bucket_of(std::string_view name) {
  return static_cast<std::int64_t>(checksum(first_word(name)) % kBuckets);
}

std::optional<HistoryTopic> HistoryTopics::find(std::string_view name) {
  Rows rows = find_.query(name);
  if (!rows.next()) return std::nullopt;
  return HistoryTopic::from(rows);
}

HistoryTopics::List HistoryTopics::named_between(std::string_view low, std::string_view high) {
  return all_of(named_.query(low, high));
}

HistoryTopics::List HistoryTopics::numbered_between(Seq low, Seq last) {
  return all_of(numbered_.query(low, last));
}

HistoryTopics::List HistoryTopics::due_by(core::Time now) { return all_of(due_.query(now)); }

HistoryTopics::List HistoryTopics::active_after(Seq seq) { return all_of(active_.query(seq)); }

void HistoryTopics::save(const HistoryTopic& stored, const HistoryTopic& topic) {
  const auto write = [&topic](Statement& statement, const auto&... more) {
    statement.run(topic.added, topic.dropped, topic.freed, topic.last_seq, topic.dropped_seq,
                  topic.dropped_at, topic.change, topic.id, more...);
  };
  if (stored.added == 0) {
    write(insert_, topic.name);
  } else if (topic.added != stored.added || topic.dropped != stored.dropped ||
             topic.freed != stored.freed) {
    write(update_);
  }
  // Apart, because an UPDATE rewrites the index of every column that it names.
  if (topic.due != stored.due) set_due_.run(topic.due, HistoryTopic::kNever, topic.id);
}

void HistoryTopics::erase(const HistoryTopic& topic) {
  note_erased_.run(bucket_of(topic.name), topic.last_seq);
  delete_.run(topic.id);
}

bool HistoryTopics::may_have_erased(std::string_view pattern, Seq seq) {
  const std::string_view word = first_word(pattern);
  const auto last = core::has_wildcard(word)
                        ? last_erased_.number(0, kBuckets)
                        : last_erased_.number(bucket_of(word), bucket_of(word));
  if (last.value_or(0) <= seq) return false;
  // A row that is old enough tells the whole story of its topic.
  const auto topic = find(pattern);
  return !topic || topic->id > seq + 1;
}

}  // namespace holler::sqlite
