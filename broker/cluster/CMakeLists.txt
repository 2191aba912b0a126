find_package(OpenSSL 3 REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/stream.pb)
add_custom_command(
  OUTPUT ${generated}.h ${generated}.cc
  COMMAND protobuf::protoc --cpp_out=${CMAKE_CURRENT_BINARY_DIR} stream.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS stream.proto)
add_custom_target(holler_cluster_generated DEPENDS ${generated}.h)
add_dependencies(holler_generated holler_cluster_generated)
set_source_files_properties(${generated}.cc PROPERTIES COMPILE_OPTIONS -w)

add_library(holler_cluster STATIC
  bridge.cpp control.cpp entry.cpp packets.cpp peers.cpp sequence_tracker.cpp stream_reader.cpp
  stream_writer.cpp
  valkey/connection.cpp valkey/connector.cpp valkey/endpoint.cpp valkey/resp.cpp valkey/tls.cpp
  ${generated}.cc)
add_dependencies(holler_cluster holler_cluster_generated)
target_include_directories(holler_cluster SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(holler_cluster
  PUBLIC holler_net holler_engine
  PRIVATE fmt::fmt protobuf::libprotobuf OpenSSL::SSL PkgConfig::libevent_openssl
    PkgConfig::libevent Threads::Threads)
