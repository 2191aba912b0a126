holler_test(bridge
  SOURCES
    cluster/bridge_test.cpp client/proxy.cpp e2e/conversation.cpp e2e/protocol_client.cpp e2e/worker.cpp
  LIBRARIES holler_amqp_client holler_cluster holler_frame_client holler_http_client
    holler_test_postgres
  EXTENDED *)
target_compile_definitions(bridge_tests PRIVATE HOLLER_PATH="$<TARGET_FILE:holler>")
add_dependencies(bridge_tests holler)

holler_test(drain
  SOURCES cluster/drain_test.cpp e2e/conversation.cpp e2e/worker.cpp
  LIBRARIES holler_frame_client holler_http_client holler_test_postgres
  EXTENDED DrainingJobs.*)

holler_test(move
  SOURCES cluster/move_test.cpp client/proxy.cpp e2e/conversation.cpp
  LIBRARIES holler::client holler_amqp_client holler_frame_client holler_test_postgres
  EXTENDED Move*)
target_compile_definitions(move_tests PRIVATE HOLLER_PATH="$<TARGET_FILE:holler>")
add_dependencies(move_tests holler)

holler_python_test(cluster EXTENDED amqp celery consumers declarations scenarios)
set_property(TEST cluster.celery APPEND PROPERTY LABELS celery)
set_tests_properties(cluster.amqp cluster.scenarios PROPERTIES TIMEOUT 400)
