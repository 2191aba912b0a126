find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(libcrypto REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)

# What can be tested without a broker.
add_library(holler_cli_text STATIC input/line_splitter.cpp output/text.cpp)
target_include_directories(holler_cli_text PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(holler_cli_text PUBLIC fmt::fmt PRIVATE PkgConfig::libcrypto)

# Apart from the above, which is fuzzed without the client library.
add_library(holler_cli_confirms STATIC confirm_tracker.cpp)
target_include_directories(holler_cli_confirms PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(holler_cli_confirms PUBLIC holler::client PRIVATE fmt::fmt)

add_executable(holler
  command.cpp command_line.cpp credentials.cpp main.cpp chat/conversation.cpp
  commands/backup.cpp commands/bench.cpp commands/chat.cpp commands/job.cpp
  commands/keep.cpp commands/listings.cpp
  commands/pub.cpp commands/queue.cpp commands/reply.cpp commands/request.cpp commands/sub.cpp
  commands/list_storage.cpp commands/work.cpp
  input/input.cpp input/line_editor.cpp input/payload_source.cpp
  output/job_format.cpp output/json.cpp output/message_format.cpp output/output.cpp output/print_loop.cpp
  process/child.cpp process/error_tail.cpp process/interrupt.cpp)
target_link_libraries(holler PRIVATE
  holler::client holler_cli_confirms holler_cli_text holler_usage CLI11::CLI11
  nlohmann_json::nlohmann_json PkgConfig::libedit)
holler_precompile(holler holler_cli_confirms holler_cli_text)
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_OPTIONS ${startup_code_optimisation} SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS HOLLER_VERSION="${PROJECT_VERSION}")
