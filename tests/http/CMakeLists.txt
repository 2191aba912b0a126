# In Python, which has a reader for the OpenAPI file and a validator for its schemas.
foreach(name IN ITEMS access metrics routes streams wire)
  add_test(NAME http.${name} COMMAND /usr/bin/python3 -B -m unittest tests.http.${name}_test
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(http.${name} PROPERTIES
    LABELS http TIMEOUT 120 ENVIRONMENT HOLLERD=$<TARGET_FILE:hollerd>)
endforeach()
