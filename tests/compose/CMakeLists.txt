add_test(NAME compose.ServesTheHost
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compose_test.sh $<TARGET_FILE:holler>)
# It is the longest test, and COST starts it first.
set_tests_properties(compose.ServesTheHost PROPERTIES
  LABELS compose SKIP_RETURN_CODE 77 TIMEOUT 1500 COST 1000 PROCESSORS 2)
