pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3>=3.37)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)

add_library(holler_sqlite STATIC
  backup.cpp
  catalog.cpp
  commit_guard.cpp
  database.cpp
  directory.cpp
  export.cpp
  file_watch.cpp
  format.cpp
  history_log.cpp
  history_replay.cpp
  history_rules.cpp
  history_tables.cpp
  history_topics.cpp
  history_trimmer.cpp
  job_tables.cpp
  loss.cpp
  messages.cpp
  open.cpp
  raw_file.cpp
  record.cpp
  row_checksums.cpp
  runs.cpp
  space.cpp
  stamp.cpp
  state_file.cpp
  wal.cpp)
target_link_libraries(holler_sqlite PUBLIC holler_store PkgConfig::sqlite PRIVATE fmt::fmt PkgConfig::xxhash)
