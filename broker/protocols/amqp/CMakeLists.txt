add_library(holler_amqp_codec STATIC
  arguments.cpp credentials.cpp crossing.cpp deaths.cpp deferred_frames.cpp fault.cpp frames.cpp
  omitted_headers.cpp properties.cpp table.cpp)
target_link_libraries(holler_amqp_codec PUBLIC holler_core PRIVATE fmt::fmt)

add_library(holler_amqp STATIC
  blocking.cpp channels.cpp confirms.cpp consuming.cpp handshake.cpp memory.cpp publishing.cpp
  session.cpp topology.cpp transactions.cpp)
target_link_libraries(holler_amqp PUBLIC holler_session PRIVATE holler_amqp_codec fmt::fmt)
target_compile_definitions(holler_amqp PRIVATE HOLLER_VERSION="${PROJECT_VERSION}")
