#include "broker/store/sqlite/key_value_table.h"

#include <algorithm>

#include "broker/core/text/text.h"
#include "broker/store/record.h"

namespace holler::sqlite {
namespace {

constexpr store::Amount kEntriesPerTidy{1000, 4 * core::kMiB};

std::uint64_t entry_seed(store::NamespaceId namespace_id, const KeyValueTable::Entry& entry) {
  std::string fields;
  store::put_number(fields, static_cast<std::uint64_t>(namespace_id));
  if (entry.expires) {
    store::put_number(fields,
                      static_cast<std::uint64_t>(entry.expires->time_since_epoch().count()));
  }
  return store::checksum(entry.key, store::checksum(fields));
}

bool is_live(const std::optional<KeyValueTable::Entry>& entry, core::Time now) {
  return entry && (!entry->expires || *entry->expires > now);
}

}  // namespace

std::string KeyValueTable::select(std::string_view rest) const {
  return "SELECT id, namespace, key, expires, record FROM " + table_ + " " + std::string(rest);
}

std::optional<KeyValueTable::Entry> KeyValueTable::read(const Rows& rows, RowIds& damaged) {
  Entry entry{.key = std::string(rows.bytes(2))};
  if (!rows.is_null(3)) entry.expires = rows.time(3);
  const auto value = store::unseal(rows.bytes(4), entry_seed(rows.number(1), entry));
  if (!value) {
    damaged.push_back(rows.number(0));
    return std::nullopt;
  }
  entry.value = *value;
  return entry;
}

void KeyValueTable::set_aside(const RowIds& damaged) {
  for (const std::int64_t id : damaged) {
    std::string origin;
    std::string record;
    if (Rows rows = by_id_.query(id); rows.next()) {
      origin = "entry " + core::quote(rows.bytes(2)) + " of the table " + table_;
      record = rows.bytes(4);
    }
    erase_by_id_.run(id);
    quarantine_.set_aside(origin, record);
  }
}

void KeyValueTable::put(store::NamespaceId namespace_id, const Entry& entry) {
  std::string record = entry.value;
  store::seal(record, entry_seed(namespace_id, entry));
  put_.run(namespace_id, entry.key, entry.expires.has_value(), entry.expires.value_or(core::Time()),
           record);
}

std::optional<KeyValueTable::Entry> KeyValueTable::get(store::NamespaceId namespace_id,
                                                       std::string_view key, core::Time now) {
  std::optional<Entry> entry;
  RowIds damaged;
  if (Rows rows = get_.query(namespace_id, key); rows.next()) entry = read(rows, damaged);
  set_aside(damaged);
  if (!is_live(entry, now)) return std::nullopt;
  return entry;
}

KeyValueTable::Page KeyValueTable::scan(store::NamespaceId namespace_id, std::string_view prefix,
                                        std::string_view from, store::Amount most, core::Time now) {
  Page page;
  RowIds damaged;
  store::Budget budget(most);
  for (Rows rows = from_.query(namespace_id, std::max(prefix, from));
       rows.next() && rows.bytes(2).starts_with(prefix);) {
    if (budget.spent()) {
      page.next = std::string(rows.bytes(2));
      break;
    }
    std::optional<Entry> entry = read(rows, damaged);
    budget.spend(entry ? entry->key.size() + entry->value.size() : 0);
    if (is_live(entry, now)) page.entries.push_back(std::move(*entry));
  }
  set_aside(damaged);
  return page;
}

bool KeyValueTable::tidy(core::Time now) {
  RowIds expired;
  RowIds damaged;
  store::Budget budget(kEntriesPerTidy);
  for (Rows rows = expired_.query(now); !budget.spent() && rows.next();) {
    // Check each, or a damaged expiry would delete a live entry unnoticed.
    if (read(rows, damaged)) expired.push_back(rows.number(0));
    budget.spend(rows.bytes(4).size());
  }
  for (const std::int64_t id : expired) erase_by_id_.run(id);
  set_aside(damaged);
  return budget.spent();
}

}  // namespace holler::sqlite
