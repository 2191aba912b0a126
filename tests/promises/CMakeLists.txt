holler_python_test(promises connections order replies stored watching window)
