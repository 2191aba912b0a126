add_subdirectory(${PROJECT_SOURCE_DIR}/client/examples examples)
add_dependencies(holler_generated example_generated)

holler_test(client
  SOURCES
    callbacks_test.cpp chat_test.cpp examples_test.cpp history_test.cpp input_test.cpp login_test.cpp
    messaging_test.cpp outcome_test.cpp future_state_test.cpp proxy.cpp queues_test.cpp reconnect_test.cpp tls_test.cpp
    token_test.cpp async_test.cpp pool_test.cpp protobuf_test.cpp jobs/job_renewer_test.cpp
    receive/callback_queue_test.cpp receive/receive_window_test.cpp
    receive/replay_position_test.cpp
    send/failure_reporter_test.cpp send/send_queue_test.cpp
  LIBRARIES holler::client holler_core holler_test_support holler_wire)
target_compile_definitions(client_tests PRIVATE
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" EXAMPLES_DIR="$<TARGET_FILE_DIR:example_hello>")
add_dependencies(client_tests
  example_asio example_chat example_hello example_history example_jobs example_pool example_quotes
  example_presence example_resilient)
