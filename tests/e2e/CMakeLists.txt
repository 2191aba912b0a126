holler_test(e2e
  SOURCES
    amqp_test.cpp
    commands_test.cpp conversation.cpp crash_test.cpp every_protocol_test.cpp flow_test.cpp
    frame_flow_test.cpp frame_queues_test.cpp frames_test.cpp history_test.cpp http_test.cpp
    jobs_test.cpp lifecycle_test.cpp limits_test.cpp lines_test.cpp
    operating_queues_test.cpp operator_test.cpp
    queues_test.cpp real_clients_test.cpp routing_test.cpp sockets_test.cpp protocol_client.cpp
    storage_test.cpp stress_test.cpp tls_test.cpp traffic.cpp twins.cpp users_test.cpp
    websocket_test.cpp worker.cpp
  LIBRARIES holler_amqp_client holler_auth holler_frame_client holler_http_client holler_test_postgres
  EXTENDED Netcat.*)
target_compile_definitions(e2e_tests PRIVATE
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" PYTHON_PATH="${HOLLER_PYTHON}")
add_dependencies(e2e_tests holler)

# The tests above get a broker with one thread. The same tests again, with four:
gtest_discover_tests(e2e_tests TEST_PREFIX e2e_4_threads. DISCOVERY_MODE PRE_TEST
  PROPERTIES LABELS e2e-extended TIMEOUT 120 ENVIRONMENT HOLLER_THREADS=4)

# Tests of queues again, on a cluster of two (twins.cpp). Each list is one CTest test, so that its
# cases share a PostgreSQL. Left out are those that need what is each broker's own: its statistics,
# its limits, or that a subscriber has a live message by the time that it is confirmed.
function(e2e_on_cluster where)
  list(JOIN ARGN : filter)
  add_test(NAME e2e_cluster.${where} COMMAND e2e_tests --gtest_filter=${filter})
  set_tests_properties(e2e_cluster.${where} PROPERTIES LABELS "cluster;extended" TIMEOUT 300
    ENVIRONMENT HOLLER_TEST_CLUSTER=${where})
endfunction()

# Those with more than one connection.
e2e_on_cluster(store
  Amqp.AWholeConversation* Amqp.JobsGoBack* Amqp.RightsHold*
  DeadLetters.AJobThatKills*
  FrameQueues.AConsumerEnds* FrameQueues.EachVerdict* FrameQueues.OnlyGoodbye*
  FrameQueues.OptionsApply*
  Jobs.AnIdIsGood* Jobs.ComeBackAtOnce* Jobs.NoneGoes*
  JobListing.A* JobListing.OneJob* JobListing.Says* LiveSettings.AP*
  Queues.ADeclaredQueue* Queues.AFullQueue* Queues.AQueueAnswers* Queues.ARepeatedId*
  Queues.ATemporaryQueue* Queues.DropDeletes*)

# Those that need nothing durable.
e2e_on_cluster(memory
  Amqp.ConfirmsCome* Amqp.DirectReplies* Amqp.FullMemory* Amqp.JobsGoBack* Amqp.WhatFollows*
  DeadLetters.AJobThatOutlives* DeadLetters.ALastAttempt* DeadLetters.Redrive* DeadLetters.SayWhy*
  FrameQueues.AConsumerEnds* FrameQueues.EachVerdict* FrameQueues.JobsWait*
  FrameQueues.OnlyGoodbye* FrameQueues.OptionsApply*
  Jobs.AConsumerThatDoesNotRead* Jobs.AfterCancel* Jobs.AMissedDeadline* Jobs.AnIdIsGood*
  Jobs.NoneGoes* Jobs.OneThatIsNacked* Jobs.TheBackOff* Jobs.TouchRestarts*
  Queues.ADeclaredQueue* Queues.AFullQueue* Queues.AKeyGives* Queues.AQueueAnswers*
  Queues.ARepeatedId* Queues.ATemporaryQueue* Queues.DropDeletes* Queues.HigherPriorities*
  Queues.PeekShows*
  JobListing.* LiveSettings.A*)

set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_SOURCE_DIR}/serial.cmake)
