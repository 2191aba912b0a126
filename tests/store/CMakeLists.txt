holler_test(store
  SOURCES contract_test.cpp fault_test.cpp faulty_disk.cpp files_test.cpp fixture.cpp
    format_test.cpp model.cpp sqlite_backends.cpp
    history_contract_test.cpp history_model_test.cpp history_tables_test.cpp
  LIBRARIES holler_sqlite)
set_property(SOURCE fault_test.cpp format_test.cpp ../cluster/migrate_test.cpp PROPERTY
  COMPILE_DEFINITIONS FORMAT_1_PATH="${CMAKE_CURRENT_SOURCE_DIR}/format_1.sql")

# Its time goes in the store, so it need not be optimised itself.
add_executable(store_bench bench.cpp)
target_link_libraries(store_bench PRIVATE holler_sqlite)

include(postgres.cmake)
