#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "broker/store/postgres/client/connection.h"
#include "broker/store/postgres/open.h"
#include "tests/store/fixture.h"
#include "tests/support/postgres.h"

namespace holler::store {

// The contract tests name a store by a directory. Each directory stands for a database.
inline const std::string& database_for(const std::filesystem::path& directory) {
  static std::map<std::filesystem::path, std::string> urls;
  std::string& url = urls[directory];
  if (url.empty()) url = test::Postgres::shared().create_database();
  return url;
}

inline std::unique_ptr<Store> in_postgres(const std::filesystem::path& directory,
                                          std::size_t max_bytes) {
  return postgres::open(
      {.url = database_for(directory), .max_bytes = max_bytes, .jump_seq = false});
}

// A store with one queue, and a connection for looking at its tables.
class PostgresFixture : public StoreFixture {
 protected:
  PostgresFixture() {
    store = open_broker();
    create_queue();
    store->commit();
  }

  std::unique_ptr<Store> open_broker() { return in_postgres(scratch.path(), 0); }
  std::int64_t rows_in(const std::string& table) {
    return sql.query("SELECT count(*) FROM " + table).number();
  }
  std::int64_t bytes_counted() {
    return sql.query("SELECT sum(size)::bigint FROM queue_counts").number();
  }

  postgres::Connection sql{{.url = database_for(scratch.path()), .autocommit = true}};
};

}  // namespace holler::store
