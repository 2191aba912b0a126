add_library(holler_queue STATIC
  bounds.cpp catalog.cpp chores.cpp dealing.cpp dispatcher.cpp engine.cpp intake.cpp packing.cpp
  replays.cpp vault.cpp)
target_link_libraries(holler_queue PUBLIC holler_core PRIVATE fmt::fmt)
