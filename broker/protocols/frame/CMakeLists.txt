add_library(holler_frame STATIC
  convert.cpp encoder.cpp session.cpp storage_frames.cpp topic_frames.cpp)
target_link_libraries(holler_frame PUBLIC holler_session PRIVATE holler_wire fmt::fmt)
target_compile_definitions(holler_frame PRIVATE HOLLER_VERSION="${PROJECT_VERSION}")
