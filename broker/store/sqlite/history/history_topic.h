#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/store/sqlite/database.h"
#include "broker/store/types.h"

namespace holler::sqlite {

using Seq = std::int64_t;
// A message's number within its topic: 1, 2, 3 and so on.
using Ordinal = std::int64_t;

// A row of history_topics. Rules only ever drop a topic's oldest messages, so three counts say what
// is left: freed <= dropped <= added.
struct HistoryTopic {
  static constexpr core::Time kNever = core::Time::max();
  static constexpr std::string_view kColumns =
      "t.id, t.name, t.added, t.dropped, t.freed, t.last_seq, t.dropped_seq, t.dropped_at, "
      "t.change, t.due, t.namespace";

  // A query for kColumns, and then `rest`, which calls the table `t`.
  static std::string select(std::string_view rest) {
    return std::string("SELECT ").append(kColumns).append(rest);
  }

  static HistoryTopic from(const Rows& rows) {
    return {rows.number(0), std::string(rows.bytes(1)),
            rows.number(2), rows.number(3),
            rows.number(4), rows.number(5),
            rows.number(6), rows.time(7),
            rows.number(8), rows.is_null(9) ? kNever : rows.time(9),
            rows.number(10)};
  }
  static constexpr int kNextColumn = 11;

  Seq id = 0;  // The seq of its first message.
  std::string name;
  Ordinal added = 0;
  Ordinal dropped = 0;  // No reader sees these.
  Ordinal freed = 0;    // The rows that hold only these have been deleted.
  Seq last_seq = 0;
  Seq dropped_seq = 0;  // Of the newest message that was dropped.
  core::Time dropped_at{};
  std::int64_t change = 0;  // The last change of the rules that `dropped` reflects.
  core::Time due = kNever;  // Before this, time alone leaves nothing to drop or to clean.
  store::NamespaceId namespace_id = store::kDefaultNamespace;
};

}  // namespace holler::sqlite
