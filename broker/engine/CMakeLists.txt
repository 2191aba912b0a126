add_library(holler_engine STATIC
  api/bounds.cpp
  api/names.cpp
  backups.cpp
  blocked_clients.cpp
  buffered_store.cpp
  catalog/catalog.cpp
  catalog/declarations.cpp
  catalog/definitions.cpp
  catalog/refresh.cpp
  dispatch/dealing.cpp
  dispatch/dispatcher.cpp
  dispatch/upkeep.cpp
  engine.cpp
  exchanges/exchanges.cpp
  exchanges/routing.cpp
  history/follower.cpp
  history/replays.cpp
  output_room.cpp
  peers.cpp
  publish/dead_letters.cpp
  publish/eviction.cpp
  publish/intake.cpp
  runner.cpp)
target_link_libraries(holler_engine PUBLIC holler_store PRIVATE fmt::fmt)
