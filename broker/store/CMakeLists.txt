pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/record_tail.pb)
add_custom_command(
  OUTPUT ${generated}.h ${generated}.cc
  COMMAND protobuf::protoc --cpp_out=${CMAKE_CURRENT_BINARY_DIR} record_tail.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS record_tail.proto)
add_custom_target(holler_store_generated DEPENDS ${generated}.h)
add_dependencies(holler_generated holler_store_generated)
set_source_files_properties(${generated}.cc PROPERTIES COMPILE_OPTIONS -w)

add_library(holler_store STATIC packing.cpp record.cpp ${generated}.cc)
add_dependencies(holler_store holler_store_generated)
target_include_directories(holler_store SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(holler_store PUBLIC holler_core PRIVATE PkgConfig::xxhash protobuf::libprotobuf)

add_subdirectory(postgres)
add_subdirectory(sqlite)
