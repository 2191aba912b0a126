holler_test(engine
  SOURCES
    clock_test.cpp output_room_test.cpp stuck_test.cpp transaction_test.cpp waits_test.cpp
  LIBRARIES holler_server holler_sqlite)

add_library(wall_clock MODULE wall_clock.cpp)
# The sanitizers read the clock before they are ready.
target_compile_options(wall_clock PRIVATE -fno-sanitize=all)
target_link_options(wall_clock PRIVATE -fno-sanitize=all)
set_target_properties(wall_clock PROPERTIES PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:hollerd>)
holler_python_test(engine clock dead_letters rights)
