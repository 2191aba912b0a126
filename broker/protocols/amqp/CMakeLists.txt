add_library(holler_amqp_codec STATIC
  codec/arguments.cpp codec/credentials.cpp codec/declarations.cpp codec/delivery_headers.cpp
  codec/error.cpp codec/frames.cpp codec/metadata.cpp codec/omitted_headers.cpp
  codec/properties.cpp codec/table.cpp codec/translation.cpp)
target_link_libraries(holler_amqp_codec PUBLIC holler_engine_api PRIVATE fmt::fmt)

add_library(holler_amqp STATIC
  blocking_monitor.cpp channel_table.cpp deferred_frames.cpp frame_writer.cpp handshake.cpp
  protocol.cpp session.cpp
  channel/batcher.cpp channel/channel.cpp channel/channel_context.cpp channel/consumers.cpp
  channel/message_assembler.cpp channel/publisher.cpp channel/settlements.cpp channel/topology.cpp
  channel/transaction.cpp)
target_link_libraries(holler_amqp PUBLIC holler_session PRIVATE holler_amqp_codec fmt::fmt)
target_compile_definitions(holler_amqp PRIVATE HOLLER_VERSION="${PROJECT_VERSION}")
