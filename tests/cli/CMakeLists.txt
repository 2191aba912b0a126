holler_test(cli
  SOURCES
    chat_test.cpp commands_test.cpp confirm_tracker_test.cpp credentials_test.cpp messages_test.cpp
    storage_test.cpp text_test.cpp tokens_test.cpp work_test.cpp
  LIBRARIES holler::client holler_cli_confirms holler_cli_text holler_test_support)
target_compile_definitions(cli_tests PRIVATE HOLLER_PATH="$<TARGET_FILE:holler>")
add_dependencies(cli_tests holler)

holler_python_test(cli help EXTENDED manual)
add_executable(awkward_usage awkward_usage.cpp)
target_link_libraries(awkward_usage PRIVATE holler_usage)
