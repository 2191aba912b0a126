holler_python_test(app defaults)
