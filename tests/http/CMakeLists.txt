# In Python, which has a reader for the OpenAPI file and a validator for its schemas.
holler_python_test(http access proxies routes streams wire EXTENDED cluster metrics)
