add_library(holler_line_codec STATIC
  codec/chat_lines.cpp
  codec/command.cpp codec/encoder.cpp codec/escape.cpp codec/length_checker.cpp
  codec/protocol_sniffer.cpp codec/reader.cpp codec/scan.cpp codec/verbs.cpp)
target_link_libraries(holler_line_codec PUBLIC holler_core PRIVATE fmt::fmt)

add_library(holler_line STATIC
  chat_commands.cpp info_commands.cpp protocol.cpp queue_commands.cpp reply_writer.cpp session.cpp
  topic_commands.cpp)
target_link_libraries(holler_line PUBLIC holler_session PRIVATE holler_line_codec fmt::fmt)
