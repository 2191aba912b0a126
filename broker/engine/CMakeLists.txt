# The commands and events, which is all that protocols and shards need.
add_library(holler_engine_api STATIC
  api/awaited.cpp api/jobs.cpp api/names.cpp api/permissions.cpp
  api/validation.cpp api/work_queue.cpp)
target_link_libraries(holler_engine_api PUBLIC holler_auth holler_store PRIVATE fmt::fmt)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/peer.pb)
add_custom_command(
  OUTPUT ${generated}.h ${generated}.cc
  COMMAND protobuf::protoc --cpp_out=${CMAKE_CURRENT_BINARY_DIR} peer.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cluster
  DEPENDS cluster/peer.proto)
add_custom_target(holler_engine_generated DEPENDS ${generated}.h)
add_dependencies(holler_generated holler_engine_generated)
set_source_files_properties(${generated}.cc PROPERTIES COMPILE_OPTIONS -w)

add_library(holler_engine STATIC
  catalog/access.cpp
  catalog/catalog.cpp
  catalog/catalog_share.cpp
  catalog/catalog_sync.cpp
  catalog/declarations.cpp
  catalog/history_rules.cpp
  catalog/namespace_catalog.cpp
  catalog/queue_settings.cpp
  cluster/catalog_mirror.cpp
  cluster/cluster.cpp
  cluster/command_gate.cpp
  cluster/consumer_directory.cpp
  cluster/definition_stamps.cpp
  cluster/handover.cpp
  cluster/incoming_copies.cpp
  cluster/job_forwarder.cpp
  cluster/name_claims.cpp
  cluster/peer_links.cpp
  cluster/publish_round.cpp
  cluster/remote_clients.cpp
  cluster/remote_commands.cpp
  cluster/remote_consumers.cpp
  cluster/remote_counts.cpp
  cluster/remote_holders.cpp
  cluster/remote_publisher.cpp
  cluster/unused_exchanges.cpp
  cluster/wire.cpp
  commands/backups.cpp
  commands/command_runner.cpp
  commands/exchange_listing.cpp
  commands/job_commands.cpp
  commands/listings.cpp
  commands/queue_commands.cpp
  dispatch/auto_delete.cpp
  dispatch/dead_letters.cpp
  dispatch/dispatcher.cpp
  dispatch/settler.cpp
  dispatch/standby.cpp
  dispatch/trimming.cpp
  dispatch/turns.cpp
  dispatch/workers.cpp
  engine.cpp
  exchanges/definitions.cpp
  exchanges/exchanges.cpp
  exchanges/routing.cpp
  history/replays.cpp
  lane/buffered_store.cpp
  lane/catalog_changes.cpp
  lane/namespace_caps.cpp
  lane/namespace_ids.cpp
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
  schedule/merged_batches.cpp
  schedule/task.cpp
  schedule/task_queues.cpp
  shared/feed_reader.cpp
  shared/shared_store_watcher.cpp
  shared/shared_usage.cpp
  engine_runner.cpp
  ${generated}.cc)
# For queue_settings.pb.h and peer.pb.h.
add_dependencies(holler_engine holler_store_generated holler_engine_generated)
target_include_directories(holler_engine SYSTEM PRIVATE
  $<TARGET_PROPERTY:holler_store,BINARY_DIR> ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(holler_engine PUBLIC holler_engine_api PRIVATE fmt::fmt protobuf::libprotobuf Threads::Threads)
