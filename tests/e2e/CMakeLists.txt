holler_test(e2e
  SOURCES
    commands_test.cpp conversation.cpp flow_test.cpp lifecycle_test.cpp limits_test.cpp
    lines_test.cpp real_clients_test.cpp routing_test.cpp sockets_test.cpp stress_test.cpp
    traffic.cpp
  LIBRARIES holler_test_support)

# The tests above get a broker with one thread. The same tests again, with four:
gtest_discover_tests(e2e_tests TEST_PREFIX e2e_4_threads. DISCOVERY_MODE PRE_TEST
  PROPERTIES LABELS e2e TIMEOUT 120 ENVIRONMENT HOLLER_THREADS=4)

set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_SOURCE_DIR}/serial.cmake)
