add_library(holler_line_codec STATIC
  command.cpp encoder.cpp escape.cpp length_gauge.cpp opening.cpp reader.cpp scan.cpp verbs.cpp)
target_link_libraries(holler_line_codec PUBLIC holler_core PRIVATE fmt::fmt)

add_library(holler_line STATIC session.cpp storage_commands.cpp)
target_link_libraries(holler_line PUBLIC holler_session PRIVATE holler_line_codec fmt::fmt)
