holler_python_test(promises connections failed_disk order replies stored watching window)
set_property(TEST promises.failed_disk APPEND PROPERTY ENVIRONMENT
  DISK_FAULTS=$<TARGET_FILE:disk_faults>)
