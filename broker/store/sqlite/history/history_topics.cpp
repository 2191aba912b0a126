#include "broker/store/sqlite/history/history_topics.h"

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/store/erased_topics.h"

namespace holler::sqlite {
namespace {

// The name is in the row and in an index.
std::int64_t topic_bytes(std::string_view name) { return 2 * (std::ssize(name) + kRowBytes); }

HistoryTopics::List all_of(Rows rows) {
  HistoryTopics::List topics;
  while (rows.next()) topics.push_back(HistoryTopic::from(rows));
  return topics;
}

}  // namespace

std::optional<HistoryTopic> HistoryTopics::find(store::NamespaceId namespace_id,
                                                std::string_view name) {
  Rows rows = find_.query(namespace_id, name);
  if (!rows.next()) return std::nullopt;
  return HistoryTopic::from(rows);
}

HistoryTopics::List HistoryTopics::named_between(store::NamespaceId namespace_id,
                                                 std::string_view low, std::string_view high) {
  return all_of(named_.query(namespace_id, low, high));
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
    write(insert_, topic.name, topic.namespace_id);
    sizes_.add(topic.namespace_id, topic_bytes(topic.name));
  } else if (topic.added != stored.added || topic.dropped != stored.dropped ||
             topic.freed != stored.freed) {
    write(update_);
  }
  // A separate statement, because an UPDATE rewrites the index of every column that it names.
  if (topic.due != stored.due) set_due_.run(topic.due, HistoryTopic::kNever, topic.id);
}

void HistoryTopics::erase(const HistoryTopic& topic) {
  note_erased_.run(topic.namespace_id, store::erased_topic_bucket(topic.name), topic.last_seq);
  delete_.run(topic.id);
  sizes_.add(topic.namespace_id, -topic_bytes(topic.name));
}

std::int64_t HistoryTopics::measure(store::NamespaceId namespace_id) {
  std::int64_t bytes = 0;
  for (Rows rows = names_.query(namespace_id); rows.next();) bytes += topic_bytes(rows.bytes(0));
  return bytes;
}

bool HistoryTopics::may_have_erased(store::NamespaceId namespace_id, std::string_view pattern,
                                    Seq seq) {
  std::string_view words = pattern;
  const std::int64_t bucket = store::erased_topic_bucket(pattern);
  const auto last = core::has_wildcard(core::take_until(words, '.'))
                        ? last_erased_.number(namespace_id, 0, store::kErasedTopicBuckets)
                        : last_erased_.number(namespace_id, bucket, bucket);
  if (last.value_or(0) <= seq) return false;
  // If the pattern is one topic, and that has had its row since `seq`, it was not erased.
  const auto topic = find(namespace_id, pattern);
  return !topic || topic->id > seq + 1;
}

}  // namespace holler::sqlite
