holler_python_test(promises
  connections failed_disk id_share order slow_store stored stored_once watching window
  EXTENDED order_postgres replies slow_store_postgres stored_once_postgres)
set_property(TEST promises.failed_disk promises.slow_store APPEND PROPERTY ENVIRONMENT
  DISK_FAULTS=$<TARGET_FILE:disk_faults>)
