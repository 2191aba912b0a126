#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/stamp.h"

namespace holler::sqlite {

// The SQL that leads to each format from the one before, starting with an empty file. A step that
// has been released never changes: add another.
std::vector<std::string> format_steps();

// The format of the store, or 0 if it is empty. It only reads, and reads no backlog.
// Throws if the file is another program's, newer than `newest`, or plainly damaged.
std::size_t check_format(Database& database, std::size_t newest);

// Takes the steps after the first `from`, each in a transaction of its own.
void migrate(Database& database, std::size_t from, std::span<const std::string> steps);

// That of the last commit. Empty if the format has none, or it is damaged.
std::optional<Stamp> read_stamp(Database& database);

// A store is in use from its start to an orderly close. Its main file is then not all of it.
void set_in_use(Database& database, bool in_use);
bool is_in_use(Database& database);

// A backup is known from a store by its application_id. `start` is the first part of its file.
void mark_as_backup(std::string& start);
bool is_backup(Database& database);
// Whether the file is a backup. If so, it begins the transaction that makes it a store.
bool adopt_backup(Database& database);

}  // namespace holler::sqlite
