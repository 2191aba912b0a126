add_library(holler_server STATIC
  broker.cpp broker_context.cpp shard.cpp statistics_history.cpp
  cluster/client_switchover.cpp cluster/shard_switchovers.cpp
  cluster/cluster_link.cpp cluster/cluster_survey.cpp
  connections/authenticator.cpp connections/client.cpp connections/client_admin.cpp
  connections/client_chat.cpp
  connections/client_storage.cpp connections/client_table.cpp connections/connection_limit.cpp
  connections/connection_setup.cpp connections/namespace_admission.cpp connections/token_logins.cpp
  flow/back_pressure.cpp flow/input_limiter.cpp flow/slow_subscriber_detector.cpp
  memory/heap_trimmer.cpp memory/memory_budget.cpp memory/memory_meter.cpp
  memory/memory_reclaimer.cpp memory/memory_throttle.cpp memory/read_rate_monitor.cpp
  shards/shard_batch.cpp shards/shard_channel.cpp
  storage/admin_acts.cpp
  storage/command_cost.cpp storage/client_replays.cpp storage/storage_link.cpp
  storage/storage_session.cpp storage/broadcast_events.cpp storage/stored_output.cpp)
target_compile_definitions(holler_server PRIVATE HOLLER_VERSION="${PROJECT_VERSION}")
target_link_libraries(holler_server
  PUBLIC holler_auth holler_cluster holler_engine holler_net holler_pubsub holler_session
  PRIVATE fmt::fmt PkgConfig::libevent Threads::Threads)
