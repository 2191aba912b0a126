# In Python, where the real clients are.
holler_python_test(amqp access blocked celery celery_quorum clients crossing dead_letters handshake
  headers memory other_languages queue_types rabbitmq scenarios transactions)
set_property(TEST amqp.rabbitmq APPEND PROPERTY LABELS rabbitmq)
set_property(TEST amqp.celery_quorum APPEND PROPERTY LABELS celery)
