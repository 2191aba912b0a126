#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/files/stamp.h"

namespace holler::sqlite {

// What leads from one format to the next, in one transaction.
struct FormatStep {
  std::string sql;
  // For what SQL cannot compute. It runs after `sql`, may be empty, and must not commit.
  std::function<void(Database&)> convert;
};

// The step to each format, starting from an empty file. A released step never changes: add another.
std::vector<FormatStep> format_steps();

// Chooses the size of pages and how they are freed. It takes effect only while the file is empty,
// and before it has a log.
void set_layout(Database& database);

// The format of the store, or 0 if it is empty. It only reads, and reads no backlog.
// Throws if the file is another program's, newer than `newest`, or plainly damaged.
std::size_t check_format(Database& database, std::size_t newest);

// Takes the steps after the first `from`, each in a transaction of its own. `on_progress` may be
// empty. It is called many times a second with the format that is being made, and must not throw.
void migrate(Database& database, std::size_t from, std::span<const FormatStep> steps,
             const std::function<void(std::size_t format)>& on_progress = {});

// The stamp of the last commit. Empty if the format has none, or it is damaged.
std::optional<Stamp> read_stamp(Database& database);

// A store is in use from its start to an orderly close. Its main file is then not all of it.
void set_in_use(Database& database, bool in_use);
bool is_in_use(Database& database);

// A backup differs from a store in its application_id. `start` is the first part of its file.
void mark_as_backup(std::string& start);
bool is_backup(Database& database);
// Whether the file is a backup. If so, it begins the transaction that makes it a store.
bool adopt_backup(Database& database);

}  // namespace holler::sqlite
