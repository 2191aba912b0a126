#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/history/history_topic.h"
#include "broker/store/sqlite/namespace_sizes.h"

namespace holler::sqlite {

// The rows of the topics, tombstones included; see erased_topics.h. It keeps nothing in memory.
class HistoryTopics {
 public:
  using List = std::vector<HistoryTopic>;

  HistoryTopics(Database& database, NamespaceSizes& sizes) : database_(database), sizes_(sizes) {}

  std::optional<HistoryTopic> find(store::NamespaceId namespace_id, std::string_view name);
  // Each of these three returns the first few, in order. `low` and `high` are exclusive bounds.
  List named_between(store::NamespaceId namespace_id, std::string_view low, std::string_view high);
  List numbered_between(Seq low, Seq last);
  List due_by(core::Time now);
  // All that have had a message since `seq`. Its cost follows the number of those messages.
  List active_after(Seq seq);

  // `stored` is the row as it was read, or has no messages if there was none.
  void save(const HistoryTopic& stored, const HistoryTopic& topic);

  // Deletes a tombstone, and records its last seq in its bucket.
  void erase(const HistoryTopic& topic);
  // Whether an erased topic that `pattern` matches may have had a message after `seq`.
  bool may_have_erased(store::NamespaceId namespace_id, std::string_view pattern, Seq seq);

  // What the namespace's rows take. It visits them all.
  std::int64_t measure(store::NamespaceId namespace_id);

 private:
  Database& database_;
  NamespaceSizes& sizes_;

  Statement find_{database_,
                  HistoryTopic::select(" FROM history_topics t WHERE namespace = ? AND name = ?")};
  Statement named_{database_, HistoryTopic::select(" FROM history_topics t WHERE namespace = ? AND "
                                                   "name > ? AND name < ? ORDER BY name LIMIT 64")};
  Statement numbered_{database_, HistoryTopic::select(" FROM history_topics t WHERE id > ? AND "
                                                      "id <= ? ORDER BY id LIMIT 64")};
  Statement due_{database_, HistoryTopic::select(
                                " FROM history_topics t WHERE due <= ? ORDER BY due LIMIT 64")};
  Statement active_{database_,
                    HistoryTopic::select(" FROM history_topics t WHERE id IN ("
                                         "SELECT topic FROM history NOT INDEXED WHERE seq > ?1 "
                                         "UNION ALL SELECT id FROM history_topics "
                                         "WHERE dropped = added AND last_seq > ?1)")};
  Statement names_{database_, "SELECT name FROM history_topics WHERE namespace = ?"};
  Statement insert_{
      database_,
      "INSERT INTO history_topics (added, dropped, freed, last_seq, dropped_seq, "
      "dropped_at, change, id, name, namespace) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"};
  Statement update_{database_,
                    "UPDATE history_topics SET added = ?, dropped = ?, freed = ?, last_seq = ?, "
                    "dropped_seq = ?, dropped_at = ?, change = ? WHERE id = ?"};
  Statement set_due_{database_, "UPDATE history_topics SET due = nullif(?, ?) WHERE id = ?"};
  Statement delete_{database_, "DELETE FROM history_topics WHERE id = ?"};
  Statement note_erased_{database_,
                         "INSERT INTO history_erased VALUES (?1, ?2, ?3) "
                         "ON CONFLICT DO UPDATE SET last_seq = max(last_seq, ?3)"};
  Statement last_erased_{database_,
                         "SELECT max(last_seq) FROM history_erased WHERE namespace = ? AND "
                         "bucket BETWEEN ? AND ?"};
};

}  // namespace holler::sqlite
