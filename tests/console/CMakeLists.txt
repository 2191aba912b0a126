# Each file is one test, so that all its cases share a browser.
holler_python_test(console EXTENDED access console event_source web_page)
holler_python_test(nginx EXTENDED nginx)
set(tests console.access console.console console.event_source console.web_page nginx.nginx)
set_property(TEST ${tests} APPEND PROPERTY LABELS browser)
set_tests_properties(${tests} PROPERTIES PROCESSORS 3 TIMEOUT 300)
