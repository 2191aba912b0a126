#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/namespace_sizes.h"
#include "broker/store/sqlite/packed_row.h"
#include "broker/store/types.h"

namespace holler::sqlite {

// The ids of recent publishes. To find those that have expired, ids that expire together are also
// listed in one packed row, a batch, which costs much less than an index entry for each.
class PublishIds {
 public:
  PublishIds(Database& database, NamespaceSizes& sizes) : database_(database), sizes_(sizes) {}

  bool contains(store::NamespaceId namespace_id, std::string_view id, core::Time now);
  void add(store::NamespaceId namespace_id, std::string_view id, core::Time until);

  // One of these two must be called before each commit, or after each rollback.
  void save_batch();
  void discard_batch();

  // Deletes some expired ids, and returns whether more are left.
  bool tidy(core::Time now);
  // What the namespace's ids take. It visits every batch.
  std::int64_t measure(store::NamespaceId namespace_id);

 private:
  // No id lies between these two. Ids that rise, such as counters and timestamps, keep falling into
  // one gap, and so need no query.
  struct Gap {
    store::NamespaceId namespace_id;
    std::string low;
    std::optional<std::string> high;

    bool contains(store::NamespaceId other, std::string_view id) const {
      return other == namespace_id && id > low && (!high || id < *high);
    }
  };

  static constexpr std::size_t kIdsPerInsert = 16;

  static std::string insert_sql(std::size_t rows);
  // Enters those of the batch that are not yet in the table of ids.
  void insert_pending();

  Database& database_;
  NamespaceSizes& sizes_;
  PackedRowWriter batch_;
  store::NamespaceId batch_namespace_ = store::kDefaultNamespace;
  core::Time batch_until_;

  std::int64_t pending_ = 0;  // At the end of the batch.
  std::optional<Gap> gap_;

  Statement first_from_{
      database_, "SELECT id, until FROM publish_ids WHERE namespace = ? AND id >= ? ORDER BY id"};
  Statement insert_one_{database_, insert_sql(1)};
  Statement insert_many_{database_, insert_sql(kIdsPerInsert)};
  Statement erase_if_expired_{
      database_, "DELETE FROM publish_ids WHERE namespace = ? AND id = ? AND until <= ?"};
  Statement insert_batch_{database_, "INSERT INTO publish_id_batches VALUES (?, ?, ?, ?)"};
  Statement expired_batch_{database_,
                           "SELECT rowid, namespace, starts, ids FROM publish_id_batches "
                           "WHERE until <= ? ORDER BY until"};
  Statement batches_in_{database_,
                        "SELECT starts, ids FROM publish_id_batches WHERE namespace = ?"};
  Statement erase_batch_{database_, "DELETE FROM publish_id_batches WHERE rowid = ?"};
};

}  // namespace holler::sqlite
