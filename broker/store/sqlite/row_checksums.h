#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "broker/store/sqlite/database.h"

// Checksums for the rows that decide where a message is stored, and for how long. With one bit
// wrong in such a row, publishes would be confirmed and not kept. Whoever writes one sets its
// column `checksum` with the SQL function holler_checksum().
namespace holler::sqlite {

// Defines holler_checksum(), which takes any values.
void define_row_checksum(Database& database);
// The UPDATE that sets the checksums of the rows of `table` for which `condition` holds.
std::string set_checksum_sql(std::string_view table, std::string_view condition);
// Throws if one of these rows is damaged, in a store of that format. It only reads.
void check_rows(Database& database, std::size_t format);
// For rows that have none: those that have been migrated, or that an operator has corrected.
void add_missing_checksums(Database& database);

}  // namespace holler::sqlite
