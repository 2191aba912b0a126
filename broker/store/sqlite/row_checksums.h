#pragma once

#include <string_view>

#include "broker/store/sqlite/database.h"

// Checksums for the rows that decide where a message is stored, and for how long. With a bit wrong
// in one of them, publishes would be confirmed and not kept. Whoever writes such a row sets its
// column `checksum` with the SQL function holler_checksum().
namespace holler::sqlite {

constexpr std::string_view kRowChecksumsSchema = R"(
ALTER TABLE queues ADD COLUMN checksum INTEGER;
ALTER TABLE bindings ADD COLUMN checksum INTEGER;
ALTER TABLE history_rules ADD COLUMN checksum INTEGER;
)";

// Defines holler_checksum(), which takes any values.
void define_row_checksum(Database& database);
// Throws if one of these rows is damaged. It only reads.
void check_rows(Database& database);
// For rows that have none: those of format 1, and those that an operator has corrected.
void add_missing_checksums(Database& database);

}  // namespace holler::sqlite
