pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)

set(protos queue_settings.proto record_tail.proto)
string(REPLACE .proto .pb.h generated_headers "${protos}")
string(REPLACE .proto .pb.cc generated_sources "${protos}")
list(TRANSFORM generated_headers PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
list(TRANSFORM generated_sources PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
add_custom_command(
  OUTPUT ${generated_headers} ${generated_sources}
  COMMAND protobuf::protoc --cpp_out=${CMAKE_CURRENT_BINARY_DIR} ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${protos})
add_custom_target(holler_store_generated DEPENDS ${generated_headers})
add_dependencies(holler_generated holler_store_generated)
# Older versions of protoc give every file the same local names.
set_source_files_properties(${generated_sources} PROPERTIES COMPILE_OPTIONS -w SKIP_UNITY_BUILD_INCLUSION ON)

add_library(holler_store STATIC legacy_queues.cpp packing.cpp queue_name.cpp record.cpp ${generated_sources})
add_dependencies(holler_store holler_store_generated)
target_include_directories(holler_store SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(holler_store PUBLIC holler_core PRIVATE fmt::fmt PkgConfig::xxhash protobuf::libprotobuf)

add_subdirectory(postgres)
add_subdirectory(sqlite)
