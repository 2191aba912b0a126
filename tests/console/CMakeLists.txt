# One test, so that all its cases share a browser. Debian's Python is the one that has Selenium.
add_test(NAME browser.Console
  COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/console_test.py --verbose)
set_tests_properties(browser.Console PROPERTIES
  LABELS browser PROCESSORS 3 TIMEOUT 300 ENVIRONMENT HOLLERD=$<TARGET_FILE:hollerd>)
