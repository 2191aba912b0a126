pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq>=14)

add_library(holler_postgres STATIC
  client/connection.cpp
  client/home.cpp
  client/probe.cpp
  client/server_clock.cpp
  client/values.cpp
  history/history_log.cpp
  history/history_replay.cpp
  history/history_rules.cpp
  history/history_tables.cpp
  import.cpp
  jobs/catalog_tables.cpp
  jobs/job_rows.cpp
  jobs/job_tables.cpp
  jobs/publish_ids.cpp
  jobs/queue_counts.cpp
  jobs/queue_usage.cpp
  key_value_table.cpp
  membership/epoch.cpp
  membership/leases.cpp
  membership/membership.cpp
  open.cpp
  schema/schema.cpp
  schema/step_to_v4.cpp
  schema/step_to_v5.cpp
  schema/step_to_v6.cpp
  schema/step_to_v7.cpp
  schema/steps_to_v3.cpp)
target_link_libraries(holler_postgres PUBLIC holler_store PkgConfig::libpq PRIVATE fmt::fmt)
holler_precompile(holler_postgres)
