# Read by CTest, once the tests have been discovered. This test takes half of the machine's ports.
set_tests_properties(
  e2e.Sockets.HoldsFifteenThousandConnections
  e2e_4_threads.Sockets.HoldsFifteenThousandConnections
  PROPERTIES RUN_SERIAL TRUE)
