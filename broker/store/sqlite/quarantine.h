#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "broker/store/damage.h"
#include "broker/store/sqlite/database.h"

namespace holler::sqlite {

// Keeps the records that failed their checksum, for an operator to look at.
class Quarantine {
 public:
  // `warn` may be empty.
  Quarantine(Database& database, std::function<void(std::string_view)> warn)
      : database_(database), warn_(std::move(warn)) {}

  // The caller deletes the original. See damage.h for `origin`.
  void set_aside(const std::string& origin, std::string_view record) {
    insert_.run(origin, record);
    if (warn_) warn_(store::damage_warning(origin));
  }

  std::uint64_t count() { return static_cast<std::uint64_t>(count_.number().value_or(0)); }

 private:
  Database& database_;
  std::function<void(std::string_view)> warn_;
  Statement insert_{database_, "INSERT INTO damaged (origin, record) VALUES (CAST(? AS TEXT), ?)"};
  Statement count_{database_, "SELECT count(*) FROM damaged"};
};

}  // namespace holler::sqlite
