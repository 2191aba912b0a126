holler_python_test(management bounds definitions messages rights routes EXTENDED cluster tools)
set_property(TEST management.tools APPEND PROPERTY LABELS celery rabbitmq)
