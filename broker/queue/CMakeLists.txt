add_library(holler_queue STATIC
  bounds.cpp backups.cpp catalog.cpp dead_letters.cpp dealing.cpp declarations.cpp definitions.cpp
  dispatcher.cpp engine.cpp eviction.cpp exchanges.cpp follower.cpp intake.cpp names.cpp
  output_room.cpp packing.cpp peers.cpp refresh.cpp replays.cpp routing.cpp
  runner.cpp upkeep.cpp vault.cpp waits.cpp)
target_link_libraries(holler_queue PUBLIC holler_core PRIVATE fmt::fmt)
