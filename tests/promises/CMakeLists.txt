holler_python_test(promises connections failed_disk order stored watching window
  EXTENDED order_postgres replies)
set_property(TEST promises.failed_disk APPEND PROPERTY ENVIRONMENT
  DISK_FAULTS=$<TARGET_FILE:disk_faults>)
