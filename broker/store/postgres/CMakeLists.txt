pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq>=14)

add_library(holler_postgres STATIC
  catalog_tables.cpp
  connection.cpp
  epoch.cpp
  history_log.cpp
  history_replay.cpp
  history_rules.cpp
  history_tables.cpp
  history_trimmer.cpp
  home.cpp
  import.cpp
  job_schema.cpp
  job_tables.cpp
  leases.cpp
  membership.cpp
  open.cpp
  probe.cpp
  schema.cpp
  server_clock.cpp)
# Both stores lay out a message in the same way.
target_link_libraries(holler_postgres PUBLIC holler_store holler_sqlite PkgConfig::libpq PRIVATE fmt::fmt)
holler_precompile(holler_postgres)
