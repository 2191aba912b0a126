# In Python, which has a reader for the OpenAPI file and a validator for its schemas.
holler_python_test(http access claims proxies publishing routes streams wire
  EXTENDED cluster cluster_queues listings metrics)
