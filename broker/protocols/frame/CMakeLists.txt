add_library(holler_frame STATIC
  batch_runner.cpp codec/convert.cpp codec/encoder.cpp frame_writer.cpp protocol.cpp session.cpp
  subscriptions.cpp)
target_link_libraries(holler_frame PUBLIC holler_session PRIVATE holler_wire fmt::fmt)
target_compile_definitions(holler_frame PRIVATE HOLLER_VERSION="${PROJECT_VERSION}")
