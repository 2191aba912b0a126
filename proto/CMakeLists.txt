set(generated ${CMAKE_CURRENT_BINARY_DIR}/holler/v1/frames.pb)
add_custom_command(
  OUTPUT ${generated}.h ${generated}.cc
  COMMAND protobuf::protoc --cpp_out=${CMAKE_CURRENT_BINARY_DIR} holler/v1/frames.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS holler/v1/frames.proto)
add_custom_target(holler_generated DEPENDS ${generated}.h)
set_source_files_properties(${generated}.cc PROPERTIES COMPILE_OPTIONS -w)

add_library(holler_wire STATIC codec.cpp splitter.cpp ${generated}.cc)
add_dependencies(holler_wire holler_generated)
target_include_directories(holler_wire PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_include_directories(holler_wire SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(holler_wire PUBLIC protobuf::libprotobuf)
set_target_properties(holler_wire PROPERTIES POSITION_INDEPENDENT_CODE ON)
