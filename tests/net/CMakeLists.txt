holler_test(net
  SOURCES descriptor_records_test.cpp websocket_test.cpp
  LIBRARIES holler_net)
