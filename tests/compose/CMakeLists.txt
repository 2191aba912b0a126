add_test(NAME compose.ServesTheHost
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compose_test.sh $<TARGET_FILE:holler>)
# It runs alone, because the cluster promises times, and other tests can stall the disk for seconds.
set_tests_properties(compose.ServesTheHost PROPERTIES
  LABELS "compose;extended" SKIP_RETURN_CODE 77 TIMEOUT 1500 COST 1000 RUN_SERIAL TRUE)
