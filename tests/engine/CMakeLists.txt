holler_test(engine
  SOURCES amqp_queue_test.cpp blocked_clients_test.cpp clock_test.cpp
    cluster/catalog_test.cpp cluster/consuming_test.cpp cluster/namespaces_test.cpp
    cluster/publishing_test.cpp cluster/random_test.cpp
    exchanges_test.cpp lanes_test.cpp namespace_caps_test.cpp namespaces_test.cpp permissions_test.cpp
    model_test.cpp output_budget_test.cpp sqlite_store.cpp legacy_queues_test.cpp stuck_dead_letters_test.cpp transaction_test.cpp
    work_queue_test.cpp
  LIBRARIES holler_amqp_codec holler_engine holler_sqlite)

add_library(wall_clock MODULE wall_clock.cpp)
# The sanitizers read the clock before they are ready.
target_compile_options(wall_clock PRIVATE -fno-sanitize=all)
target_link_options(wall_clock PRIVATE -fno-sanitize=all)
set_target_properties(wall_clock PROPERTIES PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:hollerd>)
holler_python_test(engine clock dead_letters rights)
