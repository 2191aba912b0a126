#include "broker/store/sqlite/history_log.h"

#include <sqlite3.h>

#include <algorithm>

#include "broker/store/sqlite/record.h"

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

HistoryLog::Entry entry_from(const Rows& rows) {
  return {rows.number(HistoryTopic::kNextColumn), rows.number(HistoryTopic::kNextColumn + 1),
          HistoryTopic::from(rows)};
}

}  // namespace

void HistoryLog::reload() { newest_ = database_.ask("SELECT newest FROM history_state"); }

void HistoryLog::append(HistoryTopic& topic, const core::OwnedMessage& content, core::Time now) {
  topic.last_seq = ++newest_;
  if (++topic.added == 1) topic.id = newest_;
  pack(record_, content, static_cast<std::uint64_t>(newest_));
  insert_.run(newest_, topic.id, topic.added, now, record_);
}

void HistoryLog::skip_to(Seq seq, bool has_lost) {
  add_skip_.run(seq, newest_, has_lost);
  newest_ = seq;
  save_newest();
}

std::optional<HistoryLog::Message> HistoryLog::read(Seq seq) {
  ++effort_;
  Message message;
  std::string damaged;
  {
    Rows rows = read_.query(seq);
    if (!rows.next()) return std::nullopt;
    const std::string_view record = rows.bytes(HistoryTopic::kNextColumn + 2);
    message = {entry_from(rows), unpack(record, static_cast<std::uint64_t>(seq))};
    if (message.content && message.content->topic == message.entry.topic.name) return message;
    message.content.reset();
    damaged = record;
  }
  if (!damaged.empty()) {
    quarantine_.set_aside("message " + std::to_string(seq) + " of the history", damaged);
    erase_record_.run(seq);
  }
  return message;
}

bool HistoryLog::scan(Seq after, const std::function<bool(const Entry&)>& visit) {
  for (Rows rows = scan_.query(after); rows.next();) {
    ++effort_;
    if (!visit(entry_from(rows))) return false;
  }
  return true;
}

bool HistoryLog::list(const HistoryTopic& topic, Ordinal from,
                      const std::function<bool(Seq)>& visit) {
  for (Rows rows = list_.query(topic.id, from); rows.next();) {
    ++effort_;
    if (!visit(rows.number(0))) return false;
  }
  return true;
}

std::int64_t HistoryLog::look_up(Statement& statement, const HistoryTopic& topic, Ordinal ordinal) {
  ++effort_;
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
  std::int64_t count = 0;
  Rows rows = sizes_.query(topic.id, topic.dropped);
  for (; room.count > 0 && room.bytes > 0 && rows.next(); ++count) {
    ++effort_;
    --room.count;
    room.bytes -= std::min(room.bytes, static_cast<std::size_t>(rows.number(0)));
  }
  return count;
}

void HistoryLog::free_dropped(HistoryTopic& topic, std::int64_t most) {
  const std::int64_t count = std::min(most, topic.dropped - topic.freed);
  if (count == 0) return;
  topic.freed += count;
  delete_.run(topic.id, topic.freed);
}

}  // namespace holler::sqlite
