# A name of our own, because projects that use the library get this target too.
pkg_check_modules(holler_needs REQUIRED IMPORTED_TARGET
  libevent_core>=2.1 libevent_openssl>=2.1 openssl>=3.0)

add_library(holler_client STATIC
  src/batch.cpp src/bookmark.cpp src/callbacks.cpp src/client.cpp src/connection.cpp
  src/deliveries.cpp src/engine.cpp src/error.cpp src/job.cpp src/ledger.cpp src/link.cpp
  src/loop.cpp src/names.cpp src/outbox.cpp src/outcome.cpp src/packer.cpp src/resolver.cpp
  src/sending.cpp src/socket.cpp src/storage.cpp src/subscription.cpp src/subscriptions.cpp
  src/tls.cpp src/url.cpp src/verdicts.cpp)
add_library(holler::client ALIAS holler_client)
target_compile_features(holler_client PUBLIC cxx_std_20)
target_include_directories(holler_client PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(holler_client PRIVATE holler_wire PkgConfig::holler_needs Threads::Threads)
set_target_properties(holler_client PROPERTIES POSITION_INDEPENDENT_CODE ON)
