# fleet_trial.py needs the broker's image, so the compose test runs it.
foreach(name IN ITEMS audit balancer)
  add_test(NAME fleet.${name} COMMAND ${HOLLER_PYTHON} -B -m unittest tests.cluster.fleet_${name}_test
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(fleet.${name} PROPERTIES LABELS fleet TIMEOUT 120
    ENVIRONMENT "HOLLERD=$<TARGET_FILE:hollerd>;HOLLER=$<TARGET_FILE:holler>")
endforeach()
