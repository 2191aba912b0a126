find_package(GTest REQUIRED)
include(GoogleTest)

# Parsing GoogleTest's headers is most of a test file's compile time, so it is done once.
file(CONFIGURE OUTPUT test_headers.cpp CONTENT "")
add_library(holler_test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/test_headers.cpp)
target_link_libraries(holler_test_headers PRIVATE GTest::gmock)
target_precompile_headers(holler_test_headers
  PRIVATE ${standard_headers} <gmock/gmock.h> <gtest/gtest.h>)
# Optimising the tests' own code costs more time than it saves.
add_compile_options(-O0)
target_compile_options(holler_test_headers PRIVATE -O0)

# Tests with the label `extended` need a server, a browser or Docker, or take long. Only
# `./dev test --all` runs them.

# holler_test(name SOURCES file... LIBRARIES target... [EXTENDED filter]) builds a GoogleTest
# program. Its tests appear in CTest as name.Suite.Test, with the label `name`.
function(holler_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EXTENDED "SOURCES;LIBRARIES")
  add_executable(${name}_tests ${arg_SOURCES})
  target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name}_tests PRIVATE ${arg_LIBRARIES} GTest::gmock_main)
  target_precompile_headers(${name}_tests REUSE_FROM holler_test_headers)
  # A discovered test can be given only one label, and CTest matches any part of it.
  set(how TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
  gtest_discover_tests(${name}_tests ${how} TEST_FILTER "*-${arg_EXTENDED}"
    PROPERTIES LABELS ${name} TIMEOUT 120)
  if(arg_EXTENDED)
    gtest_discover_tests(${name}_tests ${how} TEST_FILTER "${arg_EXTENDED}"
      PROPERTIES LABELS ${name}-extended TIMEOUT 120)
  endif()
endfunction()

# The system's own Python is the one that has the packages, unless CMAKE_PREFIX_PATH has another.
find_program(HOLLER_PYTHON python3 HINTS /usr/bin REQUIRED)

# holler_python_test(folder name... [EXTENDED name...]) registers each tests/folder/name_test.py as
# folder.name.
function(holler_python_test folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" EXTENDED)
  foreach(name IN LISTS arg_UNPARSED_ARGUMENTS arg_EXTENDED)
    add_test(NAME ${folder}.${name}
      COMMAND ${HOLLER_PYTHON} -B -m unittest tests.${folder}.${name}_test
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${folder}.${name} PROPERTIES LABELS ${folder} TIMEOUT 180
      ENVIRONMENT "HOLLERD=$<TARGET_FILE:hollerd>;HOLLER=$<TARGET_FILE:holler>")
    if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
      set_property(TEST ${folder}.${name} APPEND PROPERTY ENVIRONMENT BROKER_IS_SANITIZED=1)
    endif()
    if(name IN_LIST arg_EXTENDED)
      set_property(TEST ${folder}.${name} APPEND PROPERTY LABELS extended)
    endif()
  endforeach()
endfunction()

holler_test(unit
  SOURCES
    app/config_test.cpp app/host_test.cpp
    core/access_test.cpp core/text_test.cpp core/topic_map_test.cpp core/topic_test.cpp
    net/outbox_test.cpp
    proto/wire_test.cpp
    protocols/amqp/codec_test.cpp protocols/amqp/deferred_frames_test.cpp
    protocols/amqp/channel/confirm_tracker_test.cpp
    protocols/amqp/channel/unsettled_deliveries_test.cpp
    protocols/frame/batch_result_test.cpp protocols/frame/codec/encoder_test.cpp
    protocols/frame/delivery_window_test.cpp protocols/frame/publish_credit_test.cpp
    protocols/http/authentication_test.cpp protocols/http/codec/codec_test.cpp
    protocols/http/codec/response_test.cpp
    protocols/line/codec/command_test.cpp protocols/line/codec/encoder_test.cpp
    protocols/line/codec/reader_test.cpp protocols/line/reply_queue_test.cpp
    auth/login_queue_test.cpp server/slow_subscriber_detector_test.cpp
  LIBRARIES holler_amqp holler_amqp_codec holler_app holler_console holler_frame holler_http
    holler_http_codec holler_line_codec holler_server holler_sqlite holler_wire)

holler_test(server
  SOURCES pubsub/roster_sync_test.cpp pubsub/router_test.cpp pubsub/traffic_counter_test.cpp
    server/no_connection_test.cpp
  LIBRARIES holler_pubsub holler_server holler_sqlite)

holler_python_test(access
  audit logins namespace_caps namespaces token_keys tokens EXTENDED namespaces_cluster)
holler_python_test(app declared defaults pod)
holler_python_test(chat people presence terminals EXTENDED cluster)
holler_python_test(core invisible)
holler_python_test(layers includes)
holler_python_test(tls certificates renewal EXTENDED valkey)

if(HOLLER_FUZZ)
  add_subdirectory(fuzz)
endif()

add_subdirectory(compose)
add_subdirectory(console)
add_subdirectory(store)
add_subdirectory(support)
add_subdirectory(e2e)
include(cluster/bridge.cmake)
add_subdirectory(http)
add_subdirectory(amqp)
add_subdirectory(engine)
add_subdirectory(management)
add_subdirectory(memory)
add_subdirectory(model)
add_subdirectory(net)
add_subdirectory(example)
add_subdirectory(promises)
add_subdirectory(pipeline)
add_subdirectory(restore)
add_subdirectory(systems)
add_subdirectory(cli)
if(HOLLER_INSTALL)
  add_subdirectory(package)
endif()
add_subdirectory(client)
include(cluster/fleet.cmake)
