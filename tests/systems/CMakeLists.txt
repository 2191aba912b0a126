add_test(NAME systems.Debian13 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/try.sh debian-13)
set_tests_properties(systems.Debian13 PROPERTIES
  LABELS "systems;extended" TIMEOUT 1500 COST 900 PROCESSORS 2)

holler_python_test(systems EXTENDED checkout)

# Every other test runs on Linux's own calls.
holler_test(posix SOURCES posix_test.cpp)
