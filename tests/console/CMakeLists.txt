# One test, so that all its cases share a browser. Debian's Python is the one that has Selenium.
add_test(NAME browser.Console
  COMMAND /usr/bin/python3 -B -m unittest --verbose tests.console.console_test
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(browser.Console PROPERTIES
  LABELS browser PROCESSORS 3 TIMEOUT 300 ENVIRONMENT HOLLERD=$<TARGET_FILE:hollerd>)
