holler_test(e2e
  SOURCES
    amqp_test.cpp
    commands_test.cpp conversation.cpp crash_test.cpp every_protocol_test.cpp flow_test.cpp
    frame_flow_test.cpp frame_queues_test.cpp frames_test.cpp history_test.cpp http_test.cpp
    jobs_test.cpp lifecycle_test.cpp limits_test.cpp lines_test.cpp operator_test.cpp
    queues_test.cpp real_clients_test.cpp routing_test.cpp sockets_test.cpp protocol_client.cpp
    storage_test.cpp stress_test.cpp tls_test.cpp traffic.cpp users_test.cpp websocket_test.cpp
    worker.cpp
  LIBRARIES holler_amqp_client holler_frame_client holler_http_client
  EXTENDED Netcat.*)
target_compile_definitions(e2e_tests PRIVATE
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" PYTHON_PATH="${HOLLER_PYTHON}")
add_dependencies(e2e_tests holler)

# The tests above get a broker with one thread. The same tests again, with four:
gtest_discover_tests(e2e_tests TEST_PREFIX e2e_4_threads. DISCOVERY_MODE PRE_TEST
  PROPERTIES LABELS e2e-extended TIMEOUT 120 ENVIRONMENT HOLLER_THREADS=4)

set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_SOURCE_DIR}/serial.cmake)
