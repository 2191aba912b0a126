#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/store/job_store.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/row_checksums.h"

namespace holler::sqlite {

// A definition's value, from what its row holds. Throws StoreError if that fails its checksum.
std::string_view unseal_definition(store::NamespaceId namespace_id, std::string_view key,
                                   std::string_view record);

// The rows of queues, their patterns, and definitions. It keeps nothing in memory.
class CatalogTables {
 public:
  explicit CatalogTables(Database& database) : database_(database) {}

  std::vector<store::QueueRecord> records();
  std::string name(store::QueueId queue);
  store::QueueId create(const store::QueueRecord& queue);
  void update(const store::QueueRecord& queue);
  void bind(store::QueueId queue, std::string_view pattern) { bind_.run(queue, pattern); }
  void unbind(store::QueueId queue, std::string_view pattern) { unbind_.run(queue, pattern); }

  // A dropped queue has no name, and keeps its row until its jobs have been deleted.
  void drop(store::QueueId queue);
  std::optional<store::QueueId> any_dropped() { return any_dropped_.number(); }
  void erase(store::QueueId queue) { erase_.run(queue); }

  std::vector<store::Definition> definitions();
  void define(std::span<const store::Definition> definitions);

 private:
  Database& database_;

  Statement records_{
      database_,
      "SELECT id, name, dead_letters, settings, weighed, namespace FROM queues NOT INDEXED "
      "WHERE name IS NOT NULL ORDER BY id"};
  Statement patterns_{database_, "SELECT queue, pattern FROM bindings ORDER BY rowid"};
  Statement name_{database_, "SELECT name FROM queues WHERE id = ?"};
  Statement create_{database_,
                    "INSERT INTO queues (dead_letters, settings, weighed, namespace, name) "
                    "VALUES (?, ?, ?, ?, ?)"};
  Statement update_{database_,
                    "UPDATE queues SET (dead_letters, settings, weighed) = (?, ?, ?) WHERE id = ?"};
  Statement drop_{database_, "UPDATE queues SET name = NULL WHERE id = ?"};
  Statement set_checksum_{database_, set_checksum_sql("queues", "id = ?")};
  Statement any_dropped_{database_, "SELECT id FROM queues WHERE name IS NULL LIMIT 1"};
  Statement erase_{database_, "DELETE FROM queues WHERE id = ?"};

  Statement bind_{database_,
                  "INSERT OR IGNORE INTO bindings VALUES (?1, ?2, holler_checksum(?1, ?2))"};
  Statement unbind_{database_, "DELETE FROM bindings WHERE queue = ? AND pattern = ?"};
  Statement unbind_all_{database_, "DELETE FROM bindings WHERE queue = ?"};

  Statement definitions_{database_,
                         "SELECT key, value, namespace FROM definitions ORDER BY namespace, key"};
  Statement define_{database_, "INSERT OR REPLACE INTO definitions VALUES (?, ?, ?)"};
  Statement undefine_{database_, "DELETE FROM definitions WHERE namespace = ? AND key = ?"};
};

}  // namespace holler::sqlite
