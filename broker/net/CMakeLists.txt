add_library(holler_net STATIC
  connection.cpp descriptor_records.cpp events.cpp handles.cpp listener.cpp loop.cpp outbox.cpp
  socket.cpp)
target_link_libraries(holler_net PUBLIC holler_core PRIVATE PkgConfig::libevent)
