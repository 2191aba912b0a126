pkg_check_modules(libsodium REQUIRED IMPORTED_TARGET libsodium)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/roster.pb)
add_custom_command(
  OUTPUT ${generated}.h ${generated}.cc
  COMMAND protobuf::protoc --cpp_out=${CMAKE_CURRENT_BINARY_DIR} roster.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/presence
  DEPENDS presence/roster.proto)
add_custom_target(holler_pubsub_generated DEPENDS ${generated}.h)
add_dependencies(holler_generated holler_pubsub_generated)
set_source_files_properties(${generated}.cc PROPERTIES COMPILE_OPTIONS -w)

add_library(holler_pubsub STATIC
  endpoint.cpp remote_replies.cpp requests.cpp router.cpp stored_topics.cpp traffic_counter.cpp
  presence/announcer.cpp presence/memberships.cpp presence/nicknames.cpp presence/presence.cpp
  presence/roster.cpp presence/roster_sync.cpp ${generated}.cc)
add_dependencies(holler_pubsub holler_pubsub_generated)
target_include_directories(holler_pubsub SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(holler_pubsub
  PUBLIC holler_auth holler_session
  PRIVATE fmt::fmt protobuf::libprotobuf PkgConfig::libevent PkgConfig::libsodium)
