holler_test(store
  SOURCES contract_test.cpp fixture.cpp history_contract_test.cpp job_lookup_contract_test.cpp
    key_value_contract_test.cpp model.cpp namespace_contract_test.cpp record_test.cpp
    sqlite/backends.cpp sqlite/coalescing_vfs_test.cpp sqlite/fault_test.cpp sqlite/faulty_disk.cpp
    sqlite/files_test.cpp
    sqlite/format_test.cpp sqlite/history_model_test.cpp sqlite/history_tables_test.cpp
    sqlite/memory_test.cpp sqlite/namespace_backup_test.cpp
  LIBRARIES holler_sqlite)
set_property(SOURCE sqlite/fault_test.cpp sqlite/format_test.cpp ../cluster/migrate_test.cpp PROPERTY
  COMPILE_DEFINITIONS FORMAT_1_PATH="${CMAKE_CURRENT_SOURCE_DIR}/format_1.sql")

# Its time goes in the store, so it need not be optimised itself.
add_executable(store_bench sqlite/bench.cpp)
target_link_libraries(store_bench PRIVATE holler_sqlite)

include(postgres.cmake)
