#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/store/key_value_store.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/quarantine.h"

namespace holler::sqlite {

// The KeyValueStore of SQLite, on one table. A value's checksum also covers its namespace, key and
// expiry. It keeps nothing in memory. What it is given must outlive it.
class KeyValueTable final : public store::KeyValueStore {
 public:
  KeyValueTable(Database& database, Quarantine& quarantine, std::string table)
      : database_(database), quarantine_(quarantine), table_(std::move(table)) {}

  // Deletes some expired entries, and returns whether more may be left.
  bool tidy(core::Time now);

  void put(store::NamespaceId namespace_id, const Entry& entry) override;
  std::optional<Entry> get(store::NamespaceId namespace_id, std::string_view key,
                           core::Time now) override;
  void erase(store::NamespaceId namespace_id, std::string_view key) override {
    erase_.run(namespace_id, key);
  }
  Page scan(store::NamespaceId namespace_id, std::string_view prefix, std::string_view from,
            store::Amount most, core::Time now) override;

 private:
  using RowIds = std::vector<std::int64_t>;

  std::string select(std::string_view rest) const;
  // Empty if the row is damaged. It is then added to `damaged`, to be set aside after the query.
  static std::optional<Entry> read(const Rows& rows, RowIds& damaged);
  void set_aside(const RowIds& damaged);

  Database& database_;
  Quarantine& quarantine_;
  std::string table_;

  Statement get_{database_, select("WHERE namespace = ? AND key = ?")};
  Statement from_{database_, select("WHERE namespace = ? AND key >= ? ORDER BY key")};
  Statement expired_{database_, select("WHERE expires <= ? ORDER BY expires")};
  Statement by_id_{database_, select("WHERE id = ?")};
  Statement put_{database_,
                 "INSERT INTO " + table_ +
                     " (namespace, key, expires, record) VALUES (?, ?, iif(?, ?, NULL), ?) "
                     "ON CONFLICT DO UPDATE SET expires = excluded.expires, "
                     "record = excluded.record"};
  Statement erase_{database_, "DELETE FROM " + table_ + " WHERE namespace = ? AND key = ?"};
  Statement erase_by_id_{database_, "DELETE FROM " + table_ + " WHERE id = ?"};
};

}  // namespace holler::sqlite
