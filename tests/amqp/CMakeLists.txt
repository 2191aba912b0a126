# In Python, where the real clients are.
holler_python_test(amqp
  access blocked crossing dead_letters handshake headers job_options memory patterns queue_types
  scenarios transactions
  EXTENDED celery celery_quorum other_languages rabbitmq tools)
set_property(TEST amqp.rabbitmq APPEND PROPERTY LABELS rabbitmq)
set_property(TEST amqp.celery_quorum APPEND PROPERTY LABELS celery)
