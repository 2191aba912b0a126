# One CTest test, so that all its cases share a server.
add_executable(postgres_tests
  contract_test.cpp job_lookup_contract_test.cpp key_value_contract_test.cpp fixture.cpp model.cpp
  ../cluster/shared_queues_test.cpp ../e2e/conversation.cpp ../e2e/worker.cpp
  ../engine/model_test.cpp ../engine/namespace_caps_test.cpp ../engine/namespaces_test.cpp
  ../cluster/migrate_test.cpp ../cluster/shared_history_test.cpp
  history_contract_test.cpp namespace_contract_test.cpp postgres_format_test.cpp postgres_history_test.cpp
  postgres_jobs_test.cpp postgres_key_value_test.cpp postgres_namespaces_test.cpp postgres_schema_test.cpp
  postgres_snapshot_test.cpp postgres_usage_test.cpp)
target_link_libraries(postgres_tests PRIVATE holler_amqp_client holler_amqp_codec holler_engine holler_frame_client holler_sqlite
  holler_test_postgres GTest::gmock_main)
target_compile_definitions(postgres_tests PRIVATE MODEL_SEEDS=1
  POSTGRES_FORMAT_PREFIX="${CMAKE_CURRENT_SOURCE_DIR}/postgres_format_")
target_precompile_headers(postgres_tests REUSE_FROM holler_test_headers)
add_test(NAME store.Postgres COMMAND postgres_tests)
set_tests_properties(store.Postgres PROPERTIES LABELS "store;extended" TIMEOUT 300)

holler_python_test(store EXTENDED
  postgres_catalog postgres_clock postgres_failover postgres_format postgres_large postgres_publication
  postgres_restore postgres_start postgres_tls upgrade)
