pkg_check_modules(libsodium REQUIRED IMPORTED_TARGET libsodium)

add_library(holler_pubsub STATIC
  endpoint.cpp remote_replies.cpp requests.cpp router.cpp stored_topics.cpp traffic_counter.cpp)
target_link_libraries(holler_pubsub
  PUBLIC holler_auth holler_session PRIVATE fmt::fmt PkgConfig::libevent PkgConfig::libsodium)
