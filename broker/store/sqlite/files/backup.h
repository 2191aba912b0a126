#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/files/space.h"
#include "broker/store/store.h"

namespace holler::sqlite {

// `only_namespace` is as in Store::start_backup().

// Copies the store to a nameless file in `directory`, step by step, and then reads that out.
std::unique_ptr<store::Backup> back_up_file(Database& source, const Space& space,
                                            const std::filesystem::path& directory,
                                            const std::optional<std::string>& only_namespace);
// Copies it in one step, because SQLite starts again at each change to a database in memory.
std::unique_ptr<store::Backup> back_up_memory(Database& source,
                                              const std::optional<std::string>& only_namespace);

}  // namespace holler::sqlite
