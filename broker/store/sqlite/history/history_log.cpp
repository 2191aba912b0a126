#include "broker/store/sqlite/history/history_log.h"

#include <sqlite3.h>

#include <algorithm>
#include <bit>

#include "broker/store/damage.h"
#include "broker/store/record.h"

namespace holler::sqlite {
namespace {

// The first in [from, end) that passes, given that all later ones do; or else `end`. The steps
// double, because the answer is usually near `from`.
template <class Test>
Ordinal first_passing(Ordinal from, Ordinal end, Test passes) {
  for (std::int64_t step = 1; from < end; step = std::min(2 * step, end)) {
    const Ordinal probe = from + std::min(step - 1, (end - from) / 2);
    if (passes(probe)) {
      end = probe;
    } else {
      from = probe + 1;
    }
  }
  return end;
}

// The columns that follow the topic's in the queries read_ and scan_.
enum LogColumn { kLastSeq = HistoryTopic::kNextColumn, kLastOrdinal, kStarts, kRecords, kTime };

Seq first_seq_in_row(const Rows& rows) {
  return rows.number(kLastSeq) - PackedRow{rows.bytes(kStarts)}.count() + 1;
}

HistoryLog::Entry entry_in_row(const Rows& rows, Seq seq) {
  return {seq, rows.number(kLastOrdinal) - (rows.number(kLastSeq) - seq), HistoryTopic::from(rows)};
}

std::string_view record_in_row(const Rows& rows, Seq seq) {
  return PackedRow{rows.bytes(kStarts), rows.bytes(kRecords)}.at(seq - first_seq_in_row(rows));
}

// It includes the namespace, so that damage to a topic's row cannot show its messages in another.
std::uint64_t history_seed(Seq seq, const HistoryTopic& topic) {
  return static_cast<std::uint64_t>(seq) ^
         std::rotl(static_cast<std::uint64_t>(topic.namespace_id), 53);
}

// Empty if the record is damaged, or belongs to another topic.
std::optional<core::OwnedMessage> unpack_entry(std::string_view record,
                                               const HistoryLog::Entry& entry) {
  auto content = store::unpack(record, history_seed(entry.seq, entry.topic));
  if (content && content->topic != entry.topic.name) content.reset();
  return content;
}

}  // namespace

void HistoryLog::reload() {
  newest_ = database_.ask("SELECT newest FROM history_state");
  pending_.records.clear();
}

void HistoryLog::append(HistoryTopic& topic, const core::OwnedMessage& content, core::Time now) {
  const Seq seq = newest_ + 1;
  if (++topic.added == 1) topic.id = seq;
  topic.last_seq = seq;
  store::pack(record_, content, history_seed(seq, topic));
  if (topic.id != pending_.topic || !pending_.records.has_room(record_.size())) write_pending_row();
  pending_.records.add(record_);
  pending_.topic = topic.id;
  pending_.namespace_id = topic.namespace_id;
  pending_.last_ordinal = topic.added;
  pending_.time = now;
  newest_ = seq;
}

void HistoryLog::write_pending_row() {
  if (pending_.records.empty()) return;
  const PackedRow row = pending_.records.row();
  insert_.run(newest_, pending_.topic, pending_.last_ordinal, pending_.time, row.starts,
              row.records);
  sizes_.add(pending_.namespace_id, std::ssize(row.records) + kRowBytes);
  pending_.records.clear();
}

void HistoryLog::finish_append() {
  write_pending_row();
  save_newest_.run(newest_);
}

void HistoryLog::skip_to(Seq seq, bool has_lost) {
  add_skip_.run(seq, newest_, has_lost);
  newest_ = seq;
  save_newest_.run(newest_);
}

std::optional<HistoryLog::Message> HistoryLog::read(Seq seq) {
  ++rows_visited_;
  Message message;
  std::string damaged;
  {
    Rows rows = read_.query(seq);
    if (!rows.next() || first_seq_in_row(rows) > seq) return std::nullopt;
    const std::string_view record = record_in_row(rows, seq);
    message.entry = entry_in_row(rows, seq);
    message.content = unpack_entry(record, message.entry);
    message.time = rows.time(kTime);
    if (!message.content) damaged = record;
  }
  if (!damaged.empty()) {
    quarantine_.set_aside(store::describe_kept(seq), damaged);
    erase_record(seq);
    sizes_.add(message.entry.topic.namespace_id, -std::ssize(damaged));
  }
  return message;
}

void HistoryLog::erase_record(Seq seq) {
  PackedRowWriter rest;
  Seq last = 0;
  if (Rows rows = read_.query(seq); rows.next()) {
    const std::int64_t index = seq - first_seq_in_row(rows);
    rest = PackedRowWriter::without({rows.bytes(kStarts), rows.bytes(kRecords)}, index, index);
    last = rows.number(kLastSeq);
  }
  rewrite_.run(rest.row().starts, rest.row().records, last);
}

void HistoryLog::export_to(store::ExportTarget& sink) {
  for (Rows rows = read_.query(0); rows.next();) {
    for (Seq seq = first_seq_in_row(rows); seq <= rows.number(kLastSeq); ++seq) {
      const Entry entry = entry_in_row(rows, seq);
      if (entry.ordinal <= entry.topic.dropped) continue;
      const std::string_view record = record_in_row(rows, seq);
      const store::ExportTarget::Message message{seq,
                                                 entry.topic.name,
                                                 entry.ordinal,
                                                 rows.time(kTime),
                                                 unpack_entry(record, entry),
                                                 entry.topic.namespace_id};
      if (!message.content && !record.empty()) sink.add_damaged(store::describe_kept(seq), record);
      sink.add_message(message);
    }
  }
}

bool HistoryLog::scan(Seq after, const std::function<bool(const Entry&)>& visit) {
  for (Rows rows = scan_.query(after); rows.next();) {
    Entry entry = entry_in_row(rows, std::max(after + 1, first_seq_in_row(rows)));
    for (; entry.seq <= rows.number(kLastSeq); ++entry.seq, ++entry.ordinal) {
      ++rows_visited_;
      if (!visit(entry)) return false;
    }
  }
  return true;
}

bool HistoryLog::list(const HistoryTopic& topic, Ordinal from,
                      const std::function<bool(Seq)>& visit) {
  for (Rows rows = list_.query(topic.id, from); rows.next();) {
    const Seq last = rows.number(0);
    const std::int64_t count =
        std::min(PackedRow{rows.bytes(2)}.count(), rows.number(1) - from + 1);
    for (Seq seq = last - count + 1; seq <= last; ++seq) {
      ++rows_visited_;
      if (!visit(seq)) return false;
    }
  }
  return true;
}

std::string HistoryLog::select_for_ordinal(const std::string& value) {
  return "SELECT iif(ordinal - length(starts) / 2 <= ?2, " + value +
         ", NULL) FROM history WHERE topic = ?1 AND ordinal >= ?2 ORDER BY ordinal";
}

std::int64_t HistoryLog::look_up(Statement& statement, const HistoryTopic& topic, Ordinal ordinal) {
  ++rows_visited_;
  const auto value = statement.number(topic.id, ordinal);
  if (!value) database_.fail(SQLITE_CORRUPT);
  return *value;
}

Seq HistoryLog::seq_of(const HistoryTopic& topic, Ordinal ordinal) {
  return ordinal == topic.added ? topic.last_seq : look_up(seq_of_, topic, ordinal);
}

core::Time HistoryLog::time_of(const HistoryTopic& topic, Ordinal ordinal) {
  return core::Time(core::Duration(look_up(time_of_, topic, ordinal)));
}

Ordinal HistoryLog::first_after(const HistoryTopic& topic, Seq seq) {
  if (topic.last_seq <= seq) return topic.added + 1;
  if (topic.id > seq || topic.dropped_seq >= seq) return topic.dropped + 1;
  // No more messages can follow `seq` than there are numbers.
  const Ordinal from = std::max(topic.dropped, topic.added - (topic.last_seq - seq)) + 1;
  return first_passing(from, topic.added,
                       [&](Ordinal ordinal) { return seq_of(topic, ordinal) > seq; });
}

Ordinal HistoryLog::first_after(const HistoryTopic& topic, Ordinal from, Ordinal end,
                                core::Time time) {
  return first_passing(from, end, [&](Ordinal ordinal) { return time_of(topic, ordinal) > time; });
}

std::int64_t HistoryLog::measure_dropped(const HistoryTopic& topic, store::Amount& room) {
  Ordinal reached = topic.freed;
  for (Rows rows = row_sizes_.query(topic.id, topic.dropped); room.count > 0 && room.bytes > 0;) {
    // Any dropped messages that are left share a row with one that is kept.
    if (!rows.next()) return topic.dropped - topic.freed;
    ++rows_visited_;
    --room.count;
    room.bytes -= std::min(room.bytes, static_cast<std::size_t>(rows.number(1)));
    reached = std::max(reached, rows.number(0));
  }
  return reached - topic.freed;
}

void HistoryLog::free_dropped(HistoryTopic& topic, std::int64_t most) {
  const std::int64_t count = std::min(most, topic.dropped - topic.freed);
  if (count == 0) return;
  topic.freed += count;
  if (sizes_.is_counted(topic.namespace_id)) {
    sizes_.add(topic.namespace_id,
               -bytes_up_to_.number(kRowBytes, topic.id, topic.freed).value_or(0));
  }
  delete_.run(topic.id, topic.freed);
}

}  // namespace holler::sqlite
