#include "broker/store/postgres/key_value_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/core/text/text.h"
#include "broker/store/postgres/batching.h"
#include "broker/store/record.h"

namespace holler::postgres {
namespace {

using store::NamespaceId;

constexpr std::size_t kKeyHeadBytes = 1000;  // Part of the format.
constexpr std::size_t kChecksumBytes = sizeof(std::uint64_t);

std::string_view head_of(std::string_view key) { return key.substr(0, kKeyHeadBytes); }
std::string_view tail_of(std::string_view key) { return key.substr(head_of(key).size()); }

}  // namespace

void KeyValueTable::put(NamespaceId namespace_id, const Entry& entry) {
  Change change{entry.value, entry.expires};
  store::seal(change.record, store::key_seed(namespace_id, entry.key));
  buffer(namespace_id, entry.key, std::move(change));
}

void KeyValueTable::erase(NamespaceId namespace_id, std::string_view key) {
  buffer(namespace_id, key, {});
}

void KeyValueTable::buffer(NamespaceId namespace_id, std::string_view key, Change change) {
  buffered_bytes_ += key.size() + change.record.size() + kBytesPerRow;
  buffered_[{namespace_id, std::string(key)}] = std::move(change);
  if (buffered_bytes_ >= kBytesPerInsert) flush();
}

void KeyValueTable::flush() {
  if (buffered_.empty()) return;
  Columns<Numbers, Blobs, Blobs> keys;
  Columns<Numbers, Blobs> values;
  for (const auto& [key, change] : buffered_) {
    keys.add(key.first, head_of(key.second), tail_of(key.second));
    values.add(
        change.expires ? std::max<std::int64_t>(connection_.server_time(*change.expires), 1) : 0,
        change.record);
  }
  discard_buffered();
  counts_.bytes_changed();
  context_.must_await_standbys = true;  // An erase may find the entry gone already.
  connection_.lock_exclusive();
  connection_.send(fmt::format(R"(
DELETE FROM {0} WHERE ctid = ANY (ARRAY(
  SELECT (SELECT ctid FROM {0} WHERE namespace = n AND head = h AND tail_digest = sha256(t))
  FROM unnest($1, $2, $3) given (n, h, t))))",
                               table_),
                   keys);
  connection_.send(fmt::format(R"(
INSERT INTO {} SELECT n, h, sha256(t), t, expires, length(h) + length(t) + length(record) + $6, record
FROM unnest($1, $2, $3, $4, $5) given (n, h, t, expires, record) WHERE record <> '')",
                               table_),
                   keys, values, kBytesPerRow);
}

void KeyValueTable::discard_buffered() {
  buffered_.clear();
  buffered_bytes_ = 0;
}

std::optional<KeyValueTable::Entry> KeyValueTable::get(NamespaceId namespace_id,
                                                       std::string_view key, core::Time now) {
  flush();
  const Result rows = connection_.query(
      fmt::format("SELECT head || tail, record, expires FROM {} "
                  "WHERE namespace = $1 AND head = $2 AND tail_digest = sha256($3)",
                  table_),
      namespace_id, head_of(key), tail_of(key));
  return rows.empty() ? std::nullopt : entry_in(namespace_id, rows, now);
}

KeyValueTable::Page KeyValueTable::scan(NamespaceId namespace_id, std::string_view prefix,
                                        std::string_view from, store::Amount most, core::Time now) {
  flush();
  from = std::max(from, prefix);
  std::string last_head(head_of(prefix));
  last_head.resize(kKeyHeadBytes, '\xff');
  const Result rows = connection_.query(fmt::format(R"(
WITH found AS MATERIALIZED (
  SELECT head || tail AS key, record, expires, size - $7 AS size FROM {}
  WHERE namespace = $1 AND head BETWEEN $2 AND $4 AND (head > $2 OR tail >= $3)
  ORDER BY head, tail LIMIT $5)
SELECT key, record, expires FROM (
  SELECT *, sum(size) OVER (ORDER BY key ROWS UNBOUNDED PRECEDING) - size AS before FROM found) summed
WHERE before < $6 ORDER BY key)",
                                                    table_),
                                        namespace_id, head_of(from), tail_of(from), last_head,
                                        as_bigint(most.count), as_bigint(most.bytes),
                                        kBytesPerRow + kChecksumBytes);
  Page page;
  store::Budget budget(most);
  for (const Row row : rows) {
    if (budget.spent()) break;
    const std::string_view key = row.bytes(0);
    if (!key.starts_with(prefix)) return page;
    budget.spend(std::max(key.size() + row.bytes(1).size(), kChecksumBytes) - kChecksumBytes);
    if (auto entry = entry_in(namespace_id, row, now)) page.entries.push_back(std::move(*entry));
    if (budget.spent()) page.next = std::string(key) + '\0';
  }
  if (budget.spent() && !page.next) page.next = from;
  return page;
}

std::optional<KeyValueTable::Entry> KeyValueTable::entry_in(NamespaceId namespace_id,
                                                            const Row& row, core::Time now) {
  const auto expires = row.number(2) == 0 ? std::nullopt : std::optional(row.time(2));
  if (expires && *expires <= now) return std::nullopt;
  const std::string_view key = row.bytes(0);
  const std::string_view record = row.bytes(1);
  if (const auto value = store::unseal(record, store::key_seed(namespace_id, key))) {
    return Entry{std::string(key), std::string(*value), expires};
  }

  // Another broker may have replaced it, or set it aside, since it was read.
  const std::string origin = fmt::format("the entry {} of {}", core::quote(key), table_);
  connection_.lock_exclusive();
  const Result moved = connection_.query(fmt::format(R"(
WITH gone AS (
  DELETE FROM {} WHERE namespace = $1 AND head = $2 AND tail = $3 AND record = $4 RETURNING record)
INSERT INTO damaged (origin, record) SELECT $5, record FROM gone RETURNING id)",
                                                     table_),
                                         namespace_id, head_of(key), tail_of(key), record, origin);
  counts_.bytes_changed();
  if (!moved.empty()) context_.warn_of_damage(origin);
  return std::nullopt;
}

bool KeyValueTable::tidy(core::Time now) {
  flush();
  const std::string expired = fmt::format(
      "SELECT ctid AS id, size FROM {} WHERE expires > 0 AND expires <= $1 ORDER BY expires LIMIT "
      "$2",
      table_);
  if (connection_.query(expired, now, 1).empty()) return false;
  connection_.lock_exclusive();
  connection_.send(fmt::format(R"(
DELETE FROM {} WHERE ctid = ANY (ARRAY(
  SELECT id FROM (SELECT id, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS before
                  FROM ({}) found) summed
  WHERE before < $3)))",
                               table_, expired),
                   now, kRowsPerStep, kBytesDeletedPerStep);
  counts_.bytes_changed();
  return !connection_.query(expired, now, 1).empty();
}

}  // namespace holler::postgres
