find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(libnats REQUIRED IMPORTED_TARGET libnats)

add_library(holler_bench STATIC
  amqp_session.cpp
  chart.cpp
  clients.cpp
  cluster_rows.cpp
  contestant.cpp
  connection_set.cpp
  durable_rows.cpp
  cluster_servers.cpp
  frame_dialect.cpp
  growth_rows.cpp presence_rows.cpp
  library.cpp
  library_rows.cpp
  process.cpp
  queue_session.cpp
  report.cpp
  results.cpp
  rig.cpp
  runner.cpp
  security_rows.cpp
  speed_rows.cpp
  tape_dialect.cpp
  tls.cpp
  trial.cpp
  wires.cpp
  workload.cpp)
target_include_directories(holler_bench PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(holler_bench PUBLIC fmt::fmt Threads::Threads
  PRIVATE holler::client holler_auth OpenSSL::SSL PkgConfig::libnats)
holler_precompile(holler_bench)

add_executable(holler-bench-relay relay.cpp)
target_include_directories(holler-bench-relay PRIVATE ${PROJECT_SOURCE_DIR})

add_executable(holler-bench main.cpp options.cpp)
target_link_libraries(holler-bench PRIVATE holler_bench CLI11::CLI11)
add_dependencies(holler-bench holler-bench-relay)
# Flags are parsed once, and optimising CLI11 is slow.
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(BUILD_TESTING)
  find_package(GTest REQUIRED)
  include(GoogleTest)
  # The shared test headers are precompiled without optimisation.
  set_source_files_properties(bench_test.cpp PROPERTIES COMPILE_OPTIONS -O0)
  holler_test(bench SOURCES bench_test.cpp LIBRARIES holler_bench holler_wire EXTENDED *)
  target_compile_definitions(bench_tests PRIVATE RELAY_PATH="$<TARGET_FILE:holler-bench-relay>")
  add_dependencies(bench_tests holler-bench-relay)

  # Judges no speed: it fails only on a wrong or missing delivery.
  add_test(NAME bench.DrivesHollerd
    COMMAND holler-bench --brokers holler,holler-auto,holler-frames,relay --no-pin --runs 1 --seconds 0.02
      --rows 16k,fanout,topics,wildcards,mesh,latency,paced,handover,library,confirmed,keyed,history,trip,amqp)
  add_test(NAME bench.DrivesHollerdWithUsersAndTls
    COMMAND holler-bench --brokers holler,holler-users --no-pin --runs 1 --seconds 0.02
      --rows wildcards,tls-16k,logins,token-logins --out secure)
  set_tests_properties(bench.DrivesHollerd bench.DrivesHollerdWithUsersAndTls PROPERTIES
    LABELS "bench;extended" TIMEOUT 120
    ENVIRONMENT TMPDIR=${CMAKE_CURRENT_BINARY_DIR})
endif()
