holler_python_test(restore loss seq)
