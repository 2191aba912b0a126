foreach(name hello chat resilient quotes jobs pool history asio presence)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE holler::client)
endforeach()

protobuf_generate(TARGET example_quotes PROTOS quote.proto)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/quote.pb.cc PROPERTIES COMPILE_OPTIONS -w)
target_include_directories(example_quotes SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(example_quotes PRIVATE protobuf::libprotobuf)

# For tools that read the sources without building them.
add_custom_target(example_generated DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/quote.pb.h)
add_dependencies(example_quotes example_generated)
