# The commands and events, which is all that protocols and shards need.
add_library(holler_engine_api STATIC api/names.cpp api/permissions.cpp api/validation.cpp api/work_queue.cpp)
target_link_libraries(holler_engine_api PUBLIC holler_auth holler_store PRIVATE fmt::fmt)

add_library(holler_engine STATIC
  catalog/access.cpp
  catalog/catalog.cpp
  catalog/catalog_sync.cpp
  catalog/declarations.cpp
  catalog/history_rules.cpp
  catalog/queue_settings.cpp
  commands/backups.cpp
  commands/command_runner.cpp
  commands/listings.cpp
  commands/queue_commands.cpp
  dispatch/auto_delete.cpp
  dispatch/dead_letters.cpp
  dispatch/dispatcher.cpp
  dispatch/settler.cpp
  dispatch/trimming.cpp
  dispatch/workers.cpp
  engine.cpp
  exchanges/definitions.cpp
  exchanges/exchanges.cpp
  exchanges/routing.cpp
  history/replays.cpp
  lane/buffered_store.cpp
  lane/catalog_changes.cpp
  lane/output_budget.cpp
  lane/queue.cpp
  lane/queue_schedule.cpp
  publish/admission.cpp
  publish/dead_letter_router.cpp
  publish/eviction.cpp
  publish/job_writer.cpp
  publish/publish_runner.cpp
  schedule/blocked_clients.cpp
  schedule/committer.cpp
  schedule/lane_chooser.cpp
  schedule/lane_runner.cpp
  schedule/task.cpp
  schedule/task_queues.cpp
  shared/feed_reader.cpp
  shared/shared_store_watcher.cpp
  engine_runner.cpp)
# For queue_settings.pb.h.
add_dependencies(holler_engine holler_store_generated)
target_include_directories(holler_engine SYSTEM PRIVATE $<TARGET_PROPERTY:holler_store,BINARY_DIR>)
target_link_libraries(holler_engine PUBLIC holler_engine_api PRIVATE fmt::fmt protobuf::libprotobuf Threads::Threads)
