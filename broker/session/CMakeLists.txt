# Only headers: the interfaces between a protocol and the broker.
add_library(holler_session INTERFACE)
target_link_libraries(holler_session INTERFACE holler_core holler_net holler_engine)
