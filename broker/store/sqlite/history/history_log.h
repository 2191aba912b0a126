#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "broker/store/export_target.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/history/history_topic.h"
#include "broker/store/sqlite/namespace_sizes.h"
#include "broker/store/sqlite/packed_row.h"
#include "broker/store/sqlite/quarantine.h"

namespace holler::sqlite {

// The kept messages, by seq and by their ordinal in a topic. It knows nothing of rules. Neighbours
// in one append that have the same topic share a packed row, which has the seq and ordinal of the
// last.
class HistoryLog {
 public:
  struct Entry {
    Seq seq = 0;
    Ordinal ordinal = 0;
    HistoryTopic topic;
  };
  struct Message {
    Entry entry;
    std::optional<core::OwnedMessage> content;  // Empty if it is damaged.
    core::Time time;
  };

  HistoryLog(Database& database, Quarantine& quarantine, NamespaceSizes& sizes)
      : database_(database), quarantine_(quarantine), sizes_(sizes) {
    reload();
  }
  void reload();

  Seq newest() const { return newest_; }
  // Counts the message in `topic`. finish_append() must follow the last of a group, before any
  // other call, and all of the group must have the same `now`.
  void append(HistoryTopic& topic, const core::OwnedMessage& content, core::Time now);
  void finish_append();

  // Makes `seq`, which is higher, the newest, and records the numbers in between as skipped.
  void skip_to(Seq seq, bool has_lost);
  // Whether `seq` lies inside a jump. A reader that has seen it got it from another store, or from
  // a lost commit.
  bool was_skipped(Seq seq) { return next_skip_.number(seq).value_or(seq) < seq; }
  // How many messages have been appended since `seq`.
  std::int64_t count_after(Seq seq) { return newest_ - seq - skipped_.number(seq).value_or(0); }
  // The newest seq before the first skip that ends beyond `seq` and is known to have lost
  // messages.
  std::optional<Seq> next_loss(Seq seq) { return next_loss_.number(seq); }

  // Sets a damaged message aside. An empty record stays, so that later readers get the gap too.
  std::optional<Message> read(Seq seq);

  // All that are not dropped.
  void export_to(store::ExportTarget& sink);

  // These two go on for as long as `visit` returns true, and say whether they reached the end.
  bool scan(Seq after, const std::function<bool(const Entry&)>& visit);
  bool list(const HistoryTopic& topic, Ordinal from, const std::function<bool(Seq)>& visit);

  Seq seq_of(const HistoryTopic& topic, Ordinal ordinal);
  core::Time time_of(const HistoryTopic& topic, Ordinal ordinal);
  // The first message not dropped that follows `seq`, or else topic.added + 1.
  Ordinal first_after(const HistoryTopic& topic, Seq seq);
  // The first in [from, end) that was appended after `time`, or else `end`.
  Ordinal first_after(const HistoryTopic& topic, Ordinal from, Ordinal end, core::Time time);

  // How many of the dropped messages fit into `room`, which is reduced by their rows.
  std::int64_t measure_dropped(const HistoryTopic& topic, store::Amount& room);
  // Frees at most `most` dropped messages. A row is deleted when its last message is freed.
  void free_dropped(HistoryTopic& topic, std::int64_t most);

  // What the namespace's rows take. It visits them all.
  std::int64_t measure(store::NamespaceId namespace_id) {
    return bytes_in_.number(kRowBytes, namespace_id).value_or(0);
  }

  // Rises with each row that is looked at. Callers bound their work by it, and add their own.
  std::int64_t rows_visited() const { return rows_visited_; }
  void count_visit() { ++rows_visited_; }

 private:
  // A query for `value` in the row of topic ?1 that holds ordinal ?2. It is NULL if none does.
  static std::string select_for_ordinal(const std::string& value);
  void write_pending_row();
  void erase_record(Seq seq);
  std::int64_t look_up(Statement& statement, const HistoryTopic& topic, Ordinal ordinal);

  Database& database_;
  Quarantine& quarantine_;
  NamespaceSizes& sizes_;
  Seq newest_ = 0;
  std::int64_t rows_visited_ = 0;
  std::string record_;
  // The row that append() is filling.
  struct {
    PackedRowWriter records;
    Seq topic = 0;
    store::NamespaceId namespace_id = store::kDefaultNamespace;
    Ordinal last_ordinal = 0;
    core::Time time;
  } pending_;

  Statement insert_{database_,
                    "INSERT INTO history (seq, topic, ordinal, time, starts, record) "
                    "VALUES (?, ?, ?, ?, ?, ?)"};
  Statement save_newest_{database_, "UPDATE history_state SET newest = ?"};
  Statement add_skip_{database_,
                      "INSERT INTO history_skips (landed, left_at, has_lost) VALUES (?, ?, ?)"};
  Statement next_loss_{database_,
                       "SELECT left_at FROM history_skips INDEXED BY history_losses "
                       "WHERE has_lost AND landed > ? ORDER BY landed"};
  Statement next_skip_{database_,
                       "SELECT left_at FROM history_skips WHERE landed > ? ORDER BY landed"};
  Statement skipped_{database_,
                     "SELECT sum(landed - max(left_at, ?1)) FROM history_skips WHERE landed > ?1"};
  Statement read_{database_,
                  HistoryTopic::select(", h.seq, h.ordinal, h.starts, h.record, h.time "
                                       "FROM history h CROSS JOIN history_topics t "
                                       "ON t.id = h.topic WHERE h.seq >= ? ORDER BY h.seq")};
  Statement scan_{database_, HistoryTopic::select(", h.seq, h.ordinal, h.starts FROM history h "
                                                  "CROSS JOIN history_topics t ON t.id = h.topic "
                                                  "WHERE h.seq > ? ORDER BY h.seq")};
  Statement rewrite_{database_, "UPDATE history SET starts = ?, record = ? WHERE seq = ?"};
  Statement list_{database_,
                  "SELECT seq, ordinal, starts FROM history WHERE topic = ? AND ordinal >= ? "
                  "ORDER BY ordinal"};
  Statement seq_of_{database_, select_for_ordinal("seq - (ordinal - ?2)")};
  Statement time_of_{database_, select_for_ordinal("time")};
  Statement row_sizes_{
      database_,
      "SELECT ordinal, length(record) FROM history WHERE topic = ? AND ordinal <= ? "
      "ORDER BY ordinal"};
  Statement bytes_up_to_{
      database_, "SELECT sum(length(record) + ?) FROM history WHERE topic = ? AND ordinal <= ?"};
  Statement bytes_in_{database_,
                      "SELECT sum(length(record) + ?) FROM history_topics t CROSS JOIN history h "
                      "ON h.topic = t.id WHERE t.namespace = ?"};
  Statement delete_{database_, "DELETE FROM history WHERE topic = ? AND ordinal <= ?"};
};

}  // namespace holler::sqlite
