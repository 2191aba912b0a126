# holler_fuzzer(name library... [OPTIONS flag...]) builds name_fuzzer.cpp. CTest gives it a short,
# seeded run, with name.dict if there is one.
function(holler_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" OPTIONS)
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
  target_compile_options(${name}_fuzzer PRIVATE -O1 -fsanitize=fuzzer)
  target_link_libraries(${name}_fuzzer PRIVATE ${arg_UNPARSED_ARGUMENTS} -fsanitize=fuzzer)
  # Coverage slows the build and every test, so only what is fuzzed gets it.
  foreach(library IN ITEMS holler_core ${arg_UNPARSED_ARGUMENTS})
    if(library MATCHES "^holler_")
      target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
      set_target_properties(${library} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
  set(dictionary ${CMAKE_CURRENT_SOURCE_DIR}/${name}.dict)
  if(EXISTS ${dictionary})
    set(use_dictionary -dict=${dictionary})
  endif()
  add_test(NAME fuzz.${name}
    COMMAND ${name}_fuzzer -seed=1 -runs=100000 -max_len=1024 ${use_dictionary} ${arg_OPTIONS})
  set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz TIMEOUT 300)
endfunction()

holler_fuzzer(amqp holler_amqp_codec)
holler_fuzzer(cluster holler_cluster)
holler_fuzzer(forwarding holler_http_codec holler_net)
holler_fuzzer(frame holler_frame holler_wire)
find_package(nlohmann_json REQUIRED)
holler_fuzzer(http holler_http_codec nlohmann_json::nlohmann_json)
holler_fuzzer(line holler_line_codec)
holler_fuzzer(management holler_management_codec OPTIONS -runs=20000)
holler_fuzzer(name holler_core OPTIONS -runs=30000 -max_len=255)
holler_fuzzer(peer holler_engine protobuf::libprotobuf)
target_include_directories(peer_fuzzer SYSTEM PRIVATE $<TARGET_PROPERTY:holler_engine,BINARY_DIR>)
holler_fuzzer(proxy holler_net)
holler_fuzzer(record holler_engine holler_sqlite)
holler_fuzzer(size holler_core)
holler_fuzzer(stdin holler_cli_text)
holler_fuzzer(token holler_auth OPTIONS -runs=30000)
holler_fuzzer(wal holler_sqlite)
holler_fuzzer(websocket holler_net)
holler_fuzzer(url holler_client)
target_include_directories(url_fuzzer PRIVATE ${PROJECT_SOURCE_DIR})
find_package(fmt REQUIRED)
# Each input starts a broker, so there are fewer. Ranking and naming what they cover would take
# as long as running them.
holler_fuzzer(session holler_amqp holler_amqp_codec holler_frame holler_http holler_line
  holler_engine holler_server holler_sqlite holler_wire fmt::fmt
  OPTIONS -runs=400 -entropic=0 -print_funcs=0)
