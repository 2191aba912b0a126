holler_python_test(app defaults)
holler_python_test(restore loss seq)
