pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3>=3.37)

add_library(holler_sqlite STATIC
  database.cpp
  format.cpp
  format_steps.cpp
  key_value_table.cpp
  open.cpp
  row_checksums.cpp
  sqlite_store.cpp
  files/backup.cpp
  files/coalescing_vfs.cpp
  files/commit_guard.cpp
  files/directory.cpp
  files/file_watch.cpp
  files/loss.cpp
  files/namespace_copy.cpp
  files/raw_file.cpp
  files/space.cpp
  files/stamp.cpp
  files/state_file.cpp
  files/wal.cpp
  history/history_log.cpp
  history/history_replay.cpp
  history/history_rules.cpp
  history/history_tables.cpp
  history/history_topics.cpp
  history/history_trimmer.cpp
  jobs/catalog_tables.cpp
  jobs/job_messages.cpp
  jobs/job_ranges.cpp
  jobs/job_tables.cpp
  jobs/publish_ids.cpp
  jobs/queue_counters.cpp
  jobs/shared_messages.cpp)
target_link_libraries(holler_sqlite PUBLIC holler_store PkgConfig::sqlite PRIVATE fmt::fmt)
