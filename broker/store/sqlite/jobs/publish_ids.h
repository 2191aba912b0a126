#pragma once

#include <string_view>

#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/packed_row.h"
#include "broker/store/types.h"

namespace holler::sqlite {

// The ids of recent publishes. To find those that have expired, ids that expire together are also
// listed in one packed row, a batch, which costs much less than an index entry for each.
class PublishIds {
 public:
  explicit PublishIds(Database& database) : database_(database) {}

  bool contains(store::NamespaceId namespace_id, std::string_view id, core::Time now) {
    return contains_.number(namespace_id, id, now).has_value();
  }
  void add(store::NamespaceId namespace_id, std::string_view id, core::Time until);

  // One of these two must be called before each commit, or after each rollback.
  void save_batch();
  void discard_batch() { batch_.clear(); }

  // Deletes some expired ids, and returns whether more are left.
  bool tidy(core::Time now);

 private:
  Database& database_;
  PackedRowWriter batch_;
  store::NamespaceId batch_namespace_ = store::kDefaultNamespace;
  core::Time batch_until_;

  Statement contains_{database_,
                      "SELECT 1 FROM publish_ids WHERE namespace = ? AND id = ? AND until > ?"};
  Statement insert_{database_, "INSERT OR REPLACE INTO publish_ids VALUES (?, ?, ?)"};
  Statement erase_if_expired_{
      database_, "DELETE FROM publish_ids WHERE namespace = ? AND id = ? AND until <= ?"};
  Statement insert_batch_{database_, "INSERT INTO publish_id_batches VALUES (?, ?, ?, ?)"};
  Statement expired_batch_{database_,
                           "SELECT rowid, namespace, starts, ids FROM publish_id_batches "
                           "WHERE until <= ? ORDER BY until"};
  Statement erase_batch_{database_, "DELETE FROM publish_id_batches WHERE rowid = ?"};
};

}  // namespace holler::sqlite
