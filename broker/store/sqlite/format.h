#pragma once

#include <span>
#include <string>
#include <vector>

#include "broker/store/sqlite/database.h"

namespace holler::sqlite {

// The SQL that leads to each format from the one before, starting with an empty file. A step that
// has been released never changes: add another.
std::vector<std::string> format_steps();

// The format of the store, or 0 if it is empty. It only reads, and no more of a large store than of
// a small one. Throws if the file is another program's, newer than `newest`, or plainly damaged.
std::size_t check_format(Database& database, std::size_t newest);

// Takes the steps after the first `from`, each in a transaction of its own.
void migrate(Database& database, std::size_t from, std::span<const std::string> steps);

// A backup differs from a store only by its application_id. `start` is the first part of its file.
void mark_as_backup(std::string& start);
// Whether the file is a backup. If so, it begins the transaction that makes it a store.
bool adopt_backup(Database& database);

}  // namespace holler::sqlite
