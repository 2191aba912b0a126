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

# One CTest test, so that all its cases share a server.
add_executable(postgres_tests
  contract_test.cpp fixture.cpp model.cpp
  ../cluster/shared_queues_test.cpp ../e2e/conversation.cpp ../e2e/worker.cpp
  ../engine/model_test.cpp
  ../cluster/migrate_test.cpp ../cluster/shared_history_test.cpp
  history_contract_test.cpp history_postgres_test.cpp
  postgres_jobs_test.cpp postgres_schema_test.cpp)
target_link_libraries(postgres_tests PRIVATE holler_amqp_client holler_frame_client holler_test_postgres GTest::gmock_main)
target_compile_definitions(postgres_tests PRIVATE MODEL_SEEDS=1)
target_precompile_headers(postgres_tests REUSE_FROM holler_test_headers)
add_test(NAME store.Postgres COMMAND postgres_tests)
set_tests_properties(store.Postgres PROPERTIES LABELS "store;extended" TIMEOUT 240)

holler_python_test(store EXTENDED
  postgres_clock postgres_failover postgres_format postgres_large postgres_publication
  postgres_restore postgres_start postgres_tls)
