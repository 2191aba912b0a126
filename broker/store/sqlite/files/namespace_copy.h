#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "broker/store/sqlite/database.h"
#include "broker/store/types.h"

namespace holler::sqlite {

// Builds a new store that has one namespace of another. It copies rows into an empty database, so
// no page of the result has ever held anything of the other namespaces.
class NamespaceCopy {
 public:
  // `source` must not change meanwhile, and `target` must be empty. Both must outlive this.
  NamespaceCopy(Database& source, Database& target, std::string_view name);

  // Copies and commits about so many bytes. False once all is done.
  bool step(std::size_t bytes);

 private:
  // The rows of one table that are still to be copied.
  struct Cursor {
    Cursor(Database& source, const std::string& sql, store::NamespaceId id)
        : select(source, sql), rows(select.query(id)) {}

    Statement select;
    Rows rows;
  };

  void copy_row(std::string_view table, const Rows& row);
  void copy_own_records(const Rows& row);

  Database& source_;
  Database& target_;
  store::NamespaceId id_;
  std::size_t table_ = 0;
  std::optional<Cursor> cursor_;
  std::optional<Statement> insert_;
  Statement insert_records_{target_, "INSERT INTO job_messages VALUES (?, ?, ?)"};
};

}  // namespace holler::sqlite
