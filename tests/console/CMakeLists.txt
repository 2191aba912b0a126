# Each file is one test, so that all its cases share a browser.
holler_python_test(console EXTENDED console event_source)
holler_python_test(nginx EXTENDED nginx)
set(tests console.console console.event_source nginx.nginx)
set_property(TEST ${tests} APPEND PROPERTY LABELS browser)
set_tests_properties(${tests} PROPERTIES PROCESSORS 3 TIMEOUT 300)
