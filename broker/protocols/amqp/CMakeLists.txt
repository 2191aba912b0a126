find_file(HOLLER_AMQP_SPEC amqp0-9-1.stripped.extended.xml PATHS /usr/share/amqp/specs/0-9-1-rabbit
  REQUIRED DOC "AMQP 0-9-1 with RabbitMQ's extensions, from Debian's amqp-specs")

set(methods ${CMAKE_CURRENT_BINARY_DIR}/amqp_methods.inc)
add_custom_command(OUTPUT ${methods}
  COMMAND ${CMAKE_COMMAND} -Dspec=${HOLLER_AMQP_SPEC} -Doutput=${methods}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/generate_methods.cmake
  DEPENDS generate_methods.cmake ${HOLLER_AMQP_SPEC}
  COMMENT "Generating AMQP's methods"
  VERBATIM)
add_custom_target(holler_amqp_methods DEPENDS ${methods})
add_dependencies(holler_generated holler_amqp_methods)

add_library(holler_amqp_codec STATIC
  arguments.cpp credentials.cpp crossing.cpp deaths.cpp deferred_frames.cpp fault.cpp frames.cpp
  omitted_headers.cpp properties.cpp table.cpp)
add_dependencies(holler_amqp_codec holler_amqp_methods)
target_include_directories(holler_amqp_codec SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(holler_amqp_codec PUBLIC holler_core PRIVATE fmt::fmt)

add_library(holler_amqp STATIC
  blocking.cpp channels.cpp confirms.cpp consuming.cpp handshake.cpp memory.cpp publishing.cpp
  session.cpp topology.cpp transactions.cpp)
target_link_libraries(holler_amqp PUBLIC holler_runtime PRIVATE holler_amqp_codec fmt::fmt)
target_compile_definitions(holler_amqp PRIVATE HOLLER_VERSION="${PROJECT_VERSION}")
