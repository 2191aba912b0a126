holler_test(store
  SOURCES contract_test.cpp fault_test.cpp faulty_disk.cpp files_test.cpp fixture.cpp model.cpp
    history_contract_test.cpp history_model_test.cpp history_tables_test.cpp
  LIBRARIES holler_sqlite)

# Its time goes in the store, so it need not be optimised itself.
add_executable(store_bench bench.cpp)
target_link_libraries(store_bench PRIVATE holler_sqlite)
