# In Python, where the real clients are.
foreach(name IN ITEMS access celery clients crossing rabbitmq scenarios)
  add_test(NAME amqp.${name} COMMAND /usr/bin/python3 -B -m unittest tests.amqp.${name}_test
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(amqp.${name} PROPERTIES
    LABELS amqp TIMEOUT 180 ENVIRONMENT HOLLERD=$<TARGET_FILE:hollerd>)
endforeach()
set_property(TEST amqp.rabbitmq APPEND PROPERTY LABELS rabbitmq)
