add_executable(example_hollerd main.cpp mini/protocol.cpp)
target_link_libraries(example_hollerd PRIVATE holler_app holler_session)

holler_python_test(example mini)
set_tests_properties(example.mini PROPERTIES ENVIRONMENT HOLLERD=$<TARGET_FILE:example_hollerd>)
