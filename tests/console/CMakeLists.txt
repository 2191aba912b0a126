# One test, so that all its cases share a browser.
add_test(NAME browser.Console
  COMMAND ${HOLLER_PYTHON} -B -m unittest --verbose tests.console.console_test
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(browser.Console PROPERTIES
  LABELS "browser;extended" PROCESSORS 3 TIMEOUT 300 ENVIRONMENT HOLLERD=$<TARGET_FILE:hollerd>)
